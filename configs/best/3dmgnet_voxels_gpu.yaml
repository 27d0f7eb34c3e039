# best/3dmgnet_voxels at full size: one model for all of 3D-R2N2's renderings, with Pix2Vox's
# split and crop. It has not run on a GPU, so it is untuned.
method: 3DMGNet, best
model:
  class_path: MGNet
  init_args:
    backbone: resnet50.a1_in1k
    lift: true
    image_head:
      class_path: lifting
      init_args: {mirrors: z, layer_norms: true}
    decoder: unet3d
    fusion: lmpf
    decoder_width: 64
    code_size: 512
    mirror_averaging: true
    optimizer: muon
    weight_decay: 0.05
    stages:
      single:
        epochs: 100
        lr: 1.5e-3
        schedule: trapezoid
        train: [image_encoder, decoder]
        losses: &losses {overlap: 1, reconstruction: 6.0e-5, camera: 3}
      fused:
        epochs: 10
        lr: 3.0e-4
        schedule: cosine
        views: 4
        train: [image_encoder, decoder]
        losses: *losses
data:
  class_path: ShapeNet
  init_args:
    root: data/ShapeNet
    split: pix2vox
    image_size: 128
    crop: 0.9343
    batch_size: 64
    augment: {crop: 0, reframe: 0.2, mirror: auto}
