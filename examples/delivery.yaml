# Flags and --set keys for delivery_experiment.py. Paths are relative to this file.
time: 30
customers: 8
lr: 3e-3
env:
  max_distance: 1.5
baseline:
  - delivery_env.py:select_best_rate
  - delivery_env.py:select_nearest
