# best/mvcnn_mcgill at full size. It has not run on a GPU, so it is untuned.
method: LMPF, best
model:
  class_path: MVCNN
  init_args:
    backbone: vit_base_patch14_dinov2.lvd142m
    lmpf_start: [0, 1]
    classifier: centres
    label_smoothing: 0.1
    weight_decay: 0.05
    stages:
      shapes: {epochs: 60, lr: 3.0e-5, schedule: cosine, views: 6}
data:
  class_path: McGill
  init_args:
    root: data/McGill
    val_fraction: 0
    view_size: 336
    batch_size: 8
    augment: {roll: 180, mirror: auto}
