"""The models: their settings and scoring. `families` lists them; their fits are in tasks/fit."""
