# Classes, retrieval and voxels of ModelNet meshes from one backbone, on two cores.
method: Multi-task
model:
  class_path: MultiTask
  init_args:
    backbone: resnet18.a1_in1k
    feature_map: -2
    stages:
      both:
        epochs: 10
        lr: 1.0e-3
        schedule: cosine
        views: 2
        losses: {classification: 0.3, overlap: 1, reconstruction: 6.0e-5}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet10
    image_size: 64
    view_size: 144
    augment: {mirror: auto, crop: 0.03}
trainer:
  check_val_every_n_epoch: 5
