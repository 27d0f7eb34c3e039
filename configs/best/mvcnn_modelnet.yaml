# Aligned ModelNet meshes on two cores.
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
      shapes: {epochs: 9, lr: 5.0e-5, schedule: cosine, views: 3}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet10
    val_fraction: 0  # The last epoch is the one to keep. To tune, hold out 0.3.
    image_size: 112
    view_size: 168
    augment: {mirror: auto}
