# 3DMGNet without the contour loss (table 3).
method: Voxel-ResidualNet
model:
  class_path: MGNet
  init_args:
    stages:
      autoencoder:
        {epochs: 150, lr: 1.0e-4, train: [voxel_encoder, decoder], losses: {reconstruction: 0.9}}
      image: {epochs: 100, lr: 5.0e-4, train: [image_encoder], losses: {code: 1}}
      joint: {epochs: 150, lr: 5.0e-5, losses: {code: 1, reconstruction: 0.9}}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    split: pix2vox
    classes: [plane]
    batch_size: 10
    crop: 0.9343  # 128 of 137 pixels, as in Pix2Vox
    augment: {mirror: auto}
