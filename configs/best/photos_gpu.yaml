# best/photos at full size: one model for all of ShapeNet's classes. It has not run on a GPU, so it
# is untuned.
method: 3DMGNet, for photos
model:
  class_path: MGNet
  init_args:
    backbone: resnet50.a1_in1k
    lift: true
    decoder_width: 64
    code_size: 512
    optimizer: muon
    weight_decay: 0.05
    stages:
      photos:
        epochs: 100
        lr: 1.5e-3
        schedule: cosine
        train: [image_encoder, decoder]
        losses: {overlap: 1, reconstruction: 4.0e-5, camera: 4}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    views_from_grids: true
    photo_like: {front: 0}
    rig: random1
    image_size: 128
    view_size: 192
    batch_size: 64
    augment: {crop: 0.06, background: 0, colour: 0.1, roll: 8, mirror: auto}
