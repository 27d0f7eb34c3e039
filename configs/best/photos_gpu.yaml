# best/photos at full size: one model for all of ShapeNet's classes. It has not run on a GPU, so it
# is untuned.
method: 3DMGNet, for photos
model:
  class_path: MGNet
  init_args:
    backbone: vit_base_patch14_dinov2.lvd142m
    image_head: attention
    decoder: eigenshapes
    code_size: 512
    mirror_averaging: true
    optimizer: adamw
    weight_decay: 0.05
    stages:
      photos:
        epochs: 20
        lr: 6.0e-4
        schedule: cosine
        train: [image_encoder, decoder]
        part_lr: {backbone: 0}
        losses: {overlap: 1, reconstruction: 4.0e-5}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    views_from_grids: true
    photo_like: {front: 0}
    rig: random1
    image_size: 224
    view_size: 308
    batch_size: 64
    augment: {crop: 0.04, background: 0, colour: 0.1, roll: 6, mirror: auto}
