# One 3DMGNet for three classes (table 5).
method: Joint-3DMGNet
model:
  class_path: MGNet
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    split: pix2vox
    classes: [plane, sofa, bench]
    batch_size: 10
    crop: 0.9343  # 128 of 137 pixels, as in Pix2Vox
    augment: {mirror: auto}
