# The 3DMGNet paper's ablation on four ModelNet10 classes. Each variant is one step from the first.
config: cpu/3dmgnet_ablation
seeds: [0, 1, 2]
options:
  model.backbone: test_resnet.r160_in1k
  data.classes: [chair, monitor, sofa, table]
  data.val_fraction: 0.2
  model.stages.autoencoder.epochs: 12
  model.stages.image.epochs: 6
  model.stages.joint.epochs: 12
  trainer.check_val_every_n_epoch: 6
variants:
  residual:
    model.stages.autoencoder.losses.contour: 0
    model.stages.joint.losses.contour: 0
  plain:
    model.residual: false
    model.stages.autoencoder.losses.contour: 0
    model.stages.joint.losses.contour: 0
  contours as printed: {}
  contours 10%:
    model.stages.autoencoder.losses.contour: 22
    model.stages.joint.losses.contour: 22
  contours 50%:
    model.stages.autoencoder.losses.contour: 260
    model.stages.joint.losses.contour: 260
  direct:  # As many epochs on images as the others have
    model.stages:
      direct:
        epochs: 18
        lr: 3.0e-3
        schedule: cosine
        train: [image_encoder, decoder]
        losses: {reconstruction: 0.9}
  direct for longer:  # As many epochs as the others have in all
    model.stages:
      direct:
        epochs: 30
        lr: 3.0e-3
        schedule: cosine
        train: [image_encoder, decoder]
        losses: {reconstruction: 0.9}
