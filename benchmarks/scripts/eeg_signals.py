"""Filters a synthetic EEG recording with SciPy, and finds its rhythms and spikes."""

import numpy as np
from scipy import signal

rng = np.random.default_rng(10)
fs, seconds, channels = 500, 240, 12
t = np.arange(fs * seconds) / fs

bursts = 1 + 0.8 * np.sin(2 * np.pi * 0.05 * t)
phases = rng.uniform(0, 2 * np.pi, (channels, 1))
eeg = np.linspace(4, 15, channels)[:, None] * bursts * np.sin(2 * np.pi * 10.2 * t + phases)
eeg += 12 * np.sin(2 * np.pi * 50 * t) + rng.normal(0, 6, eeg.shape)
for onset in rng.integers(fs, t.size - fs, 40):
    eeg[0, onset : onset + 25] += 120 * np.hanning(25)

b, a = signal.iirnotch(50, 30, fs)
clean = signal.filtfilt(b, a, eeg, axis=1)
clean -= clean.mean(axis=1, keepdims=True)

frequencies, psd = signal.welch(clean, fs, nperseg=2048)
print(f"strongest rhythm at {frequencies[psd.mean(axis=0).argmax()]:.6g} Hz")
for name, (low, high) in {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}.items():
    band = (frequencies >= low) & (frequencies < high)
    power = np.trapezoid(psd[:, band], frequencies[band], axis=1)
    print(f"{name}: {10 * np.log10(power.mean()):.6g} dB")

sos = signal.butter(4, [8, 13], btype="bandpass", fs=fs, output="sos")
analytic = signal.hilbert(signal.sosfiltfilt(sos, clean))
envelope, phase = np.abs(analytic), np.angle(analytic)
locking = np.abs(np.mean(np.exp(1j * (phase[1:] - phase[-1])), axis=1))
print(f"envelope follows the bursts with r = {np.corrcoef(envelope[-1], bursts)[0, 1]:.6g}")
print("phase locking:", np.round(locking[:5], 5))

noise = np.median(np.abs(clean[0])) / 0.6745
peaks, found = signal.find_peaks(clean[0], height=8 * noise, distance=fs // 10)
print(f"{len(peaks)} spikes of mean height {found['peak_heights'].mean():.6g}")
print(f"mean interval {np.diff(t[peaks]).mean():.6g} s")
