"""How each aircraft answers its setpoints. Only training.py needs scikit-learn. See docs/vehicle-models.md."""
