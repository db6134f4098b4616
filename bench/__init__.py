"""Benchmarks, and the models and helpers that they share with the tests."""
