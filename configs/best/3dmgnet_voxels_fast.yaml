# best/3dmgnet_voxels in less than half of its time, for single images.
method: 3DMGNet, fast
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
    code_size: 256
    mirror_averaging: true
    optimizer: muon
    weight_decay: 0.05
    stages:
      single:
        epochs: 14
        lr: 5.0e-3
        schedule: trapezoid
        train: [image_encoder, decoder]
        losses: {overlap: 1, reconstruction: 6.0e-5, camera: 3}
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
  check_val_every_n_epoch: 14
