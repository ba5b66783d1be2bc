"""Tests of irls/models/glm."""
