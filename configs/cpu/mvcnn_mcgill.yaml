# McGill on two cores. Its shapes have no common pose, so images turn freely.
method: LMPF
model:
  class_path: MVCNN
  init_args:
    backbone: resnet18.a1_in1k
    lmpf_start: [0, 1]  # From the mean, which validates better here than the maximum.
    label_smoothing: 0.1
    weight_decay: 0.05
    stages:
      shapes: {epochs: 30, lr: 1.0e-3, schedule: cosine, views: 6}
data:
  class_path: McGill
  init_args:
    root: data/McGill
    image_size: 96
    view_size: 144
    batch_size: 12
    augment: {roll: 180, mirror: auto}
