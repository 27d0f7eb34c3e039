# The image encoder and the decoder alone (table 5).
method: Direct-2D-3D
model:
  class_path: MGNet
  init_args:
    stages:
      direct: {epochs: 400, lr: 1.0e-4, train: [image_encoder, decoder], losses: {reconstruction: 0.9}}
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    split: pix2vox
    classes: [plane]
    batch_size: 10
    crop: 0.9343  # 128 of 137 pixels, as in Pix2Vox
    augment: {mirror: auto}
