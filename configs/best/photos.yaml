# For real photos and silhouettes, on two cores. It trains on made-up photos of a ShapeNet folder.
method: 3DMGNet, for photos
model:
  class_path: MGNet
  init_args:
    backbone: resnet18.a1_in1k
    feature_map: -2
    lift: true
    decoder_width: 16
    code_size: 256
    optimizer: muon
    weight_decay: 0.05
    stages:
      photos:
        epochs: 18
        lr: 3.0e-3
        schedule: cosine
        train: [image_encoder, decoder]
        losses: {overlap: 1, reconstruction: 4.0e-5, camera: 4}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNetChairs
    views_from_grids: true
    photo_like: {front: 0}
    rig: random1
    image_size: 64
    view_size: 112
    batch_size: 32
    augment: {crop: 0.06, background: 0, colour: 0.1, roll: 8, mirror: auto}
trainer:
  check_val_every_n_epoch: 6
