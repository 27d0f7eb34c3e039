# best/mvcnn_modelnet at full size, on ModelNet40. It has not run on a GPU, so it is untuned.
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
      shapes: {epochs: 30, lr: 3.0e-5, schedule: cosine, views: 4}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet40
    view_size: 336
    batch_size: 32
    augment: {mirror: auto}
