# A ShapeNet folder with grids but no renderings, on two cores. The images are views of the grids.
method: 3DMGNet, best
model:
  class_path: MGNet
  init_args:
    backbone: resnet18.a1_in1k
    feature_map: -3
    lift: true
    image_head:
      class_path: lifting
      init_args: {voxel_features: 2, mirrors: z, neck: 96, layer_norms: true}
    decoder: unet3d
    decoder_width: 16
    fusion: lmpf
    fused_views: 4
    code_size: 256
    mirror_averaging: true
    optimizer: muon
    weight_decay: 0.05
    stages:
      single:
        epochs: 32
        lr: 5.0e-3
        schedule: trapezoid
        train: [image_encoder, decoder]
        losses: &losses {overlap: 1, reconstruction: 6.0e-5, camera: 3}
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
    image_size: 96
    view_size: 144
    crop: 0.9
    batch_size: 32
    augment: {crop: 0, background: 0, colour: 0.05, reframe: 0.15, mirror: auto}
trainer:
  check_val_every_n_epoch: 16
