"""Cron, file watch and webhook. Each only decides when to fire an autopilot."""
