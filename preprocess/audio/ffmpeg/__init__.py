"""Compressed audio and the sound of video files, through the FFmpeg libraries in PyAV."""
