# The whole method, for one class (tables 3 and 4). MGNet's defaults are the paper's settings.
method: 3DMGNet
model:
  class_path: MGNet
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    split: pix2vox
    classes: [plane]
    batch_size: 10
    crop: 0.9343  # 128 of 137 pixels, as in Pix2Vox
    augment: {mirror: auto}
