# The LMPF paper's comparison of view poolings on ModelNet40.
config: paper/modelnet40_lmpf
seeds: [0, 1, 2, 3, 4]
after_first_stage: [model.pooling]  # Each leaves a single view as it is.
variants:
  Max pooling: {model.pooling: max}
  Mean pooling: {model.pooling: mean}
  LMPF: {model.pooling: lmpf}
