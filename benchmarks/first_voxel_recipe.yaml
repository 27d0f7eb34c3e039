# best/3dmgnet_voxels as shapelight 0.1.0 had it.
method: 3DMGNet, best
model:
  class_path: MGNet
  init_args:
    backbone: resnet18.a1_in1k
    feature_map: -2
    lift: true
    fusion: lmpf
    fused_views: 4
    code_size: 256
    optimizer: muon
    weight_decay: 0.05
    stages:
      single:
        epochs: 23
        lr: 3.0e-3
        schedule: cosine
        train: [image_encoder, decoder]
        losses: &losses {overlap: 1, reconstruction: 6.0e-5, camera: 4}
      fused:
        epochs: 1
        lr: 3.0e-4
        schedule: cosine
        views: 2
        train: [image_encoder, decoder]
        losses: *losses
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNetChairs
    views_from_grids: true
    image_size: 64
    view_size: 144
    crop: 0.9
    batch_size: 32
    augment: {crop: 0, background: 0, colour: 0.05, reframe: 0.2}
trainer:
  check_val_every_n_epoch: 8
