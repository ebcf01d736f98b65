"""Fires an autopilot when its files have changed and come to rest.

Events only say when to look. What changed is the difference between a scan and the stored record, so a change
made while the server was down, or between two watchers, is found in the same way as any other.
"""
