"""From raw recordings to segments: speech, speakers, cuts, true text and quality. Nothing here needs PyTorch."""
