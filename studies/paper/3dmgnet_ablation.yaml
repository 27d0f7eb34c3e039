# The 3DMGNet paper's table 3.
seeds: [0, 1, 2]
per_class: [plane, sofa, bench, monitor, speaker, telephone]
after_first_stage: [model.backbone]  # The autoencoder sees no images.
variants:
  TL-Net: {config: paper/tl_net}
  Voxel-Se-ResNet: {config: paper/voxel_se_resnet}
  Voxel-ResidualNet: {config: paper/voxel_residualnet}
  3DMGNet: {config: paper/3dmgnet}
