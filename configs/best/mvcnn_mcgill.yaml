# McGill on two cores. Its shapes have no common pose, so images turn freely.
method: LMPF, best
model:
  class_path: MVCNN
  init_args:
    backbone: vit_small_patch14_dinov2.lvd142m
    lmpf_start: [0, 1]
    classifier: centres
    label_smoothing: 0.1
    weight_decay: 0.05
    stages:
      shapes: {epochs: 30, lr: 5.0e-5, schedule: cosine, views: 3}
data:
  class_path: McGill
  init_args:
    root: data/McGill
    val_fraction: 0  # A class has only 10 to 16 training shapes. To tune, hold out 0.4.
    image_size: 112
    view_size: 168
    batch_size: 8
    augment: {roll: 180, mirror: auto}
