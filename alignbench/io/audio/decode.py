"""Decoding audio files block by block, so that only the result is held in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr

from alignbench.core.audio_source import Sound
from alignbench.core.errors import InputError
from alignbench.core.path_types import StrPath
from alignbench.io.audio.containers import check_file, get_declared_seconds, open_container
from alignbench.io.audio.frames import check_duration, iterate_frames

_BLOCK_SAMPLES = 1 << 16


class MultichannelSound(NamedTuple):
    samples: np.ndarray
    """Float32 samples of shape `(channel_count, sample_count)`."""
    rate: int


def decode_audio(path: StrPath, rate: int | None = None) -> Sound:
    """Decode a file to mono samples at `rate` Hz, or at its native rate if `rate` is `None`.

    Times are those of a media player, without the codec delay. Channels are averaged, after
    inverting the polarity of any that would cancel the others.

    Raises:
        InputError: The file is missing, not audio, damaged, or exceeds a limit on duration.
    """
    path = Path(path)
    sound, cross_products = _decode_mono(path, rate, signs=None)
    _check_finite(path, sound.samples, sound.rate)
    signs = np.where(cross_products[cross_products.diagonal().argmax()] < 0, -1, 1)
    if signs @ cross_products @ signs > 2 * cross_products.sum():
        del sound
        sound, _ = _decode_mono(path, rate, signs)
    return sound


def decode_channels(path: StrPath) -> MultichannelSound:
    """Decode every channel at the native rate, on the clock of `decode_audio`."""
    interleaved = bytearray()
    for block in stream_channels(path):
        interleaved += block.samples.T.tobytes()
    samples = np.frombuffer(interleaved, np.float32).reshape(-1, len(block.samples))
    return MultichannelSound(samples.T, block.rate)


def stream_channels(path: StrPath, start_seconds: float = 0) -> Iterator[MultichannelSound]:
    """Yield the samples of `decode_channels` from `start_seconds` on, in consecutive blocks.

    All blocks have the first frame's rate and channel count. The audio before `start_seconds` is
    decoded and discarded, because a gap anywhere in it moves all later samples.
    """
    if not 0 <= start_seconds < np.inf:
        raise ValueError(f"start_seconds must be finite and at least 0, got {start_seconds}.")
    path = Path(path)
    blocks = _iterate_blocks(path)
    rate, first_block = next(blocks)
    start_index, index = round(start_seconds * rate), 0
    for native_rate, group in groupby(chain([(rate, first_block)], blocks), lambda item: item[0]):
        remixed = (_remix_channels(block, len(first_block)).T for _, block in group)
        for block in _resample_blocks(remixed, native_rate, rate, len(first_block)):
            _check_finite(path, block, rate, index)
            if len(remainder := block[max(0, start_index - index) :]):
                yield MultichannelSound(remainder.T, rate)
            index += len(block)


def check_header(path: StrPath) -> None:
    """Raise `InputError` for any defect that is detectable without decoding."""
    path = Path(path)
    check_file(path)
    with open_container(path) as container:
        check_duration(path, get_declared_seconds(container))


def read_sample_rate(path: StrPath) -> int:
    """Return the native sample rate in Hz, as `decode_audio` would, from the first frame."""
    return next(iterate_frames(Path(path))).rate


def measure_duration_seconds(path: StrPath) -> float:
    """Return the duration by decoding the whole file. Raises `InputError` for a damaged file."""
    path = Path(path)
    return sum(frame.samples / frame.rate for frame in iterate_frames(path))


def _decode_mono(
    path: Path, rate: int | None, signs: np.ndarray | None
) -> tuple[Sound, np.ndarray]:
    """Return the mono mix with channel polarities `signs`, and the channels' cross-products."""
    samples = bytearray()  # grows in place, where joining blocks would double the memory
    cross_products = None
    for (native_rate, channel_count), blocks in groupby(
        _iterate_blocks(path), lambda block: (block[0], len(block[1]))
    ):
        rate = rate or native_rate
        if cross_products is None:
            cross_products = np.zeros((channel_count, channel_count))
        weights = np.full(channel_count, 1 / channel_count, dtype=np.float32)
        if signs is not None and len(signs) == channel_count:
            weights *= signs
        accumulator = cross_products if channel_count == len(cross_products) else None
        mono_blocks = (_mix_channels(block, weights, accumulator) for _, block in blocks)
        for mono in _resample_blocks(mono_blocks, native_rate, rate, 1):
            samples += mono.data
    if rate is None or cross_products is None or not samples:
        raise InputError("the file holds no audio samples.", path=path)
    return Sound(np.frombuffer(samples, dtype=np.float32), rate), cross_products


def _mix_channels(
    block: np.ndarray, weights: np.ndarray, cross_products: np.ndarray | None
) -> np.ndarray:
    """Return the weighted sum of the channels, and add their products to `cross_products`."""
    if len(block) == 1:
        return block[0]
    # BLAS is avoided: its AVX-512 code lowers the clock rate, and with it the codec's speed.
    with np.errstate(invalid="ignore", over="ignore"):
        if cross_products is not None:
            subsampled = block[:, ::17].copy()
            subsampled -= subsampled.mean(axis=1, keepdims=True)
            cross_products += np.einsum("is,js->ij", subsampled, subsampled)
        mono = weights[0] * block[0]
        for weight, channel in zip(weights[1:], block[1:], strict=True):
            mono += weight * channel
        return mono


def _remix_channels(block: np.ndarray, channel_count: int) -> np.ndarray:
    """Return `block`, or its mean in each of `channel_count` channels if it has another count."""
    if len(block) == channel_count:
        return block
    return np.tile(block.mean(axis=0), (channel_count, 1))


def _resample_blocks(
    blocks: Iterable[np.ndarray], native_rate: int, rate: int, channel_count: int
) -> Iterator[np.ndarray]:
    """Yield `blocks`, whose first axis is time, resampled from `native_rate` to `rate`."""
    if rate == native_rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(native_rate, rate, channel_count)
    try:
        for block in blocks:
            yield resampler.resample_chunk(np.ascontiguousarray(block))
        yield resampler.resample_chunk(np.ascontiguousarray(block[:0]), last=True)
    finally:
        del resampler  # soxr prints leak warnings at exit if a traceback still refers to it


def _check_finite(path: Path, samples: np.ndarray, rate: int, start_index: int = 0) -> None:
    if not np.isfinite(samples.sum()):
        index = np.unravel_index(np.argmin(np.isfinite(samples)), samples.shape)[0]
        seconds = (start_index + index) / rate
        raise InputError(f"the samples near {seconds:.1f} s are not finite numbers.", path=path)


def _iterate_blocks(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the sample rate and float32 blocks of shape `(channel_count, sample_count)`.

    The rate and channel count may change within a concatenated file.
    """
    for (rate, *_), frames in groupby(iterate_frames(path), _get_frame_format):
        queue = av.AudioFifo()
        for frame in frames:
            frame.pts = None
            queue.write(frame)
            if queue.samples >= _BLOCK_SAMPLES:
                yield rate, _convert_to_float32(queue.read())
        if queue.samples:
            yield rate, _convert_to_float32(queue.read())


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.rate, frame.layout.nb_channels, frame.format.name


def _convert_to_float32(frame: av.AudioFrame | None) -> np.ndarray:
    assert frame is not None
    block = frame.to_ndarray()
    # NumPy vectorises the conversion only while the samples are contiguous.
    floats = block.astype(np.float32, copy=False)
    if block.dtype.kind != "f":
        floats *= 2.0 ** (1 - frame.format.bits)
    if block.dtype.kind == "u":
        floats -= 1
    return floats if frame.format.is_planar else floats.reshape(frame.samples, -1).T
