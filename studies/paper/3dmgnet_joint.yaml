# The 3DMGNet paper's table 5. Its figures for TL-Net are table 3's, of one model for each class.
seeds: [0, 1, 2]
per_class: [plane, sofa, bench]
variants:
  TL-Net: {config: paper/tl_net}
  Direct-2D-3D: {config: paper/direct_2d_3d}
  Joint-3DMGNet: {config: paper/joint_3dmgnet, data.classes: [plane, sofa, bench]}
