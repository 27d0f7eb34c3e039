# Reconstruct the built-in shapes from one image: under a minute on two cores, with no network.
method: 3DMGNet
model:
  class_path: MGNet
  init_args:
    backbone: resnet10t
    pretrained: false
    feature_map: -2
    encoder_width: 8
    decoder_width: 16
    optimizer: adamw
    stages:
      autoencoder:
        epochs: 10
        lr: 5.0e-3
        schedule: cosine
        train: [voxel_encoder, decoder]
        losses: {reconstruction: 0.9, contour: 0.8, overlap: 30000}
      image: {epochs: 10, lr: 2.0e-3, schedule: cosine, train: [image_encoder], losses: {code: 1}}
      joint:
        epochs: 10
        lr: 1.5e-3
        schedule: cosine
        losses: {code: 1, reconstruction: 0.9, contour: 0.8, overlap: 30000}
data:
  class_path: ToyShapes
  init_args:
    rig: random6
    image_size: 48
    view_size: 64
    batch_size: 12
    augment: {mirror: auto, crop: 0.03, colour: 0.05}
