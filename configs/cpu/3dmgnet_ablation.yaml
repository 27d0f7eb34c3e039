# The paper's losses on ModelNet meshes, small enough to run every variant on two cores.
method: 3DMGNet
model:
  class_path: MGNet
  init_args:
    backbone: resnet18.a1_in1k
    encoder_width: 16
    decoder_width: 16
    optimizer: adamw
    weight_decay: 0.01
    stages:
      autoencoder:
        epochs: 10
        lr: 3.0e-3
        schedule: cosine
        train: [voxel_encoder, decoder]
        losses: {reconstruction: 0.9, contour: 0.8}
      image: {epochs: 10, lr: 2.0e-3, schedule: cosine, train: [image_encoder], losses: {code: 1}}
      joint:
        epochs: 16
        lr: 1.0e-3
        schedule: cosine
        losses: {code: 1, reconstruction: 0.9, contour: 0.8}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet10
    rig: random24
    image_size: 64
    view_size: 96
    batch_size: 16
    augment: {mirror: auto, colour: 0.7, roll: 5}
