# A ShapeNet folder with grids but no renderings, on two cores. The images are views of the grids.
method: 3DMGNet
model:
  class_path: MGNet
  init_args:
    backbone: resnet18.a1_in1k
    feature_map: -2
    encoder_width: 8
    optimizer: adamw
    weight_decay: 0.01
    stages:
      autoencoder:
        epochs: 5
        lr: 3.0e-3
        schedule: cosine
        train: [voxel_encoder, decoder]
        losses: {reconstruction: 0.9, contour: 0.8, overlap: 10000}
      image: {epochs: 4, lr: 2.0e-3, schedule: cosine, train: [image_encoder], losses: {code: 1}}
      joint:
        epochs: 14
        lr: 1.5e-3
        schedule: cosine
        losses: {code: 1, reconstruction: 0.9, contour: 0.8, overlap: 20000}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNetChairs
    views_from_grids: true
    image_size: 64
    view_size: 96
    batch_size: 32
    augment: {mirror: auto, crop: 0.03, background: 0, colour: 0.05}
