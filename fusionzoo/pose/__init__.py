"""Body pose from pictures, by MediaPipe's two pose models (BlazePose: Bazarevsky et al., 2020)."""
