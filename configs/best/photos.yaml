# For real photos and silhouettes, on two cores. It trains on made-up photos of a ShapeNet folder.
method: 3DMGNet, for photos
model:
  class_path: MGNet
  init_args:
    backbone: vit_base_patch14_dinov2.lvd142m
    image_head: attention
    decoder: eigenshapes
    mirror_averaging: true
    optimizer: adamw
    weight_decay: 0.05
    stages:
      photos:
        epochs: 6
        lr: 6.0e-4
        schedule: cosine
        train: [image_encoder, decoder]
        part_lr: {backbone: 0}
        losses: {overlap: 1, reconstruction: 4.0e-5}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNetChairs
    views_from_grids: true
    photo_like: {front: 0}
    rig: random1
    image_size: 140
    view_size: 196
    batch_size: 16
    augment: {crop: 0.04, background: 0, colour: 0.1, roll: 6, mirror: auto}
trainer:
  check_val_every_n_epoch: 6
