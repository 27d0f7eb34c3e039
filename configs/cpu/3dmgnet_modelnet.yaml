# Reconstruction from views of ModelNet meshes, on two cores. Strong changes of tone suit it to
# photos, and the overlap loss keeps thin parts such as legs.
method: 3DMGNet
model:
  class_path: MGNet
  init_args:
    backbone: resnet18.a1_in1k
    feature_map: -2
    encoder_width: 8
    optimizer: adamw
    weight_decay: 0.05
    stages:
      autoencoder:
        epochs: 15
        lr: 3.0e-3
        schedule: cosine
        train: [voxel_encoder, decoder]
        losses: {reconstruction: 0.9, contour: 0.8, overlap: 50000}
      image: {epochs: 10, lr: 2.0e-3, schedule: cosine, train: [image_encoder], losses: {code: 1}}
      joint:
        epochs: 50
        lr: 1.0e-3
        schedule: cosine
        losses: {code: 1, reconstruction: 0.9, contour: 0.8, overlap: 50000}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet10
    rig: random24
    image_size: 64
    view_size: 96
    batch_size: 24
    augment: {mirror: auto, crop: 0.15, colour: 0.9, roll: 5}
