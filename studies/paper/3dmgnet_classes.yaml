# The 3DMGNet paper's table 4. The other methods' columns are quoted.
config: paper/3dmgnet
seeds: [0, 1, 2]
per_class:
  [plane, bench, cabinet, car, chair, monitor, lamp, speaker, rifle, sofa, table, telephone, watercraft]
variants:
  3DMGNet: {}
