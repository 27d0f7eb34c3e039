# One model for both tasks, beside a model for each, on ModelNet10.
config: best/multi_task
seeds: [0]
variants:
  MultiTask: {}
  MVCNN alone:
    model: MVCNN
    model.weight_decay: 0.05
    model.lmpf_start: [0, 1]
    model.classifier: centres
    model.label_smoothing: 0.1
    model.stages: {both: {epochs: 10, lr: 1.0e-3, schedule: cosine, views: 2}}
  MGNet alone:
    model: MGNet
    model.weight_decay: 0.05
    model.backbone: resnet18.a1_in1k
    model.feature_map: -2
    model.fusion: lmpf
    model.optimizer: adamw
    model.stages:
      both:
        epochs: 10
        lr: 1.0e-3
        schedule: cosine
        views: 2
        train: [image_encoder, decoder]
        losses: {overlap: 1, reconstruction: 6.0e-5}
  MultiTask with lifting: {model.lift: true, model.stages.both.losses.camera: 2}
