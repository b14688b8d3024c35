"""Describing clips with Qwen3-VL on vLLM or another OpenAI-compatible server."""

import base64
import io
import os
import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np
from PIL import Image

from sdmvsum_data.clips import Clip, Description, Framing, PairFraming
from sdmvsum_data.errors import UsageError, VideoError
from sdmvsum_data.records import Array
from sdmvsum_data.settings import KEY_VARIABLE, ScriptSettings

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 60.0
# Each pair of frames also costs two delimiters and a time marker of at least this many tokens.
DELIMITERS, SHORTEST_MARKER = 2, 4
VLLM_ADVICE = (
    'Start vLLM with --trust-request-mm-kwargs and --media-io-kwargs \'{"video":{"num_frames":-1}}\'. '
    "For another server, use --set scripts.send_as=images."
)


class _Unreachable(VideoError):
    pass


class Endpoint:
    def __init__(self, settings: ScriptSettings) -> None:
        self.framing: Framing = PairFraming(
            settings.visual_tokens // (2 if settings.send_as == "images" else 1)
        )
        self.batch_size = settings.batch_size or 4 * settings.concurrency
        self._settings = settings
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._text_tokens: dict[str, int] = {}
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=settings.timeout_seconds,
            limits=httpx.Limits(max_connections=settings.concurrency),
        )

    def check(self) -> None:
        """Show the server more frames than vLLM keeps by default, before any long work."""
        frames = [np.zeros((256, 256, 3), np.uint8)] * 40
        try:
            self._describe(Clip(frames, range(40), 40, self._settings.prompt, 1), attempts=2)
        except VideoError as error:
            advice = "" if isinstance(error, _Unreachable) else VLLM_ADVICE
            raise UsageError(f"scripts.endpoint cannot be used: {error}. {advice}".strip()) from None

    def __call__(self, clips: Sequence[Clip]) -> list[Description | VideoError]:
        def attempt(clip: Clip) -> Description | VideoError:
            try:
                return self._describe(clip, 1 + self._settings.retries)
            except VideoError as error:
                return error

        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            results = list(pool.map(attempt, clips))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if all(isinstance(result, _Unreachable) for result in results):
            self.check()  # If the server is gone, stop now: every other video would wait and fail too.
        return results

    def _describe(self, clip: Clip, attempts: int) -> Description:
        question = {"type": "text", "text": clip.prompt}
        if clip.prompt not in self._text_tokens:
            self._text_tokens[clip.prompt] = self._ask([question], 1, {}, attempts)[1]
        parts, options, expected = (_as_images if self._settings.send_as == "images" else _as_video)(clip)
        description, tokens = self._ask([*parts, question], clip.max_tokens, options, attempts)
        if (counted := tokens - self._text_tokens[clip.prompt]) < expected:
            raise VideoError(
                f"the server dropped or shrank frames: {len(clip.rows)} frames take at least "
                f"{expected} tokens, but it counted {counted}"
            )
        return description

    def _ask(
        self, content: list[dict[str, Any]], max_tokens: int, options: dict[str, Any], attempts: int
    ) -> tuple[Description, int]:
        body = {
            "model": self._settings.model,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": max_tokens,
            # Otherwise the checkpoint's sampling settings apply.
            "temperature": 0,
            "presence_penalty": 0,
            **options,
        }
        response = self._post(body, attempts)
        try:
            reply = response.json()
            [choice] = reply["choices"]
            text = (choice["message"]["content"] or "").strip()
            return Description(text, choice["finish_reason"] != "length"), int(
                reply["usage"]["prompt_tokens"]
            )
        except (ValueError, LookupError, TypeError):
            raise VideoError(
                f"the reply is no chat completion with usage: {self._quote(response.text)}"
            ) from None

    def _post(self, body: dict[str, Any], attempts: int) -> httpx.Response:
        url, wait, problem = f"{self._settings.endpoint}/chat/completions", 0.0, ""
        for attempt in range(attempts):
            time.sleep(min(wait, LONGEST_WAIT_SECONDS))
            wait = FIRST_WAIT_SECONDS * 2**attempt * random.uniform(1, 1.5)
            try:
                response = self._client.post(url, json=body)
            except httpx.TransportError as error:
                problem = f"{url} did not answer ({type(error).__name__})"
                continue
            if response.is_success:
                return response
            problem = f"{url} answered {response.status_code}: {self._quote(response.text)}"
            if response.status_code in (401, 403, 404):
                raise UsageError(f"{problem}. Check scripts.endpoint, scripts.model and {KEY_VARIABLE}.")
            if response.status_code != 429 and not response.is_server_error:
                raise VideoError(problem)
            if (asked := response.headers.get("Retry-After", "")).isdecimal():
                wait = max(wait, int(asked))
        raise _Unreachable(problem)

    def _quote(self, text: str) -> str:
        # Some servers repeat the key in their refusal, and errors are stored.
        return " ".join((text.replace(self._key, "***") if self._key else text).split())[:300]


def _jpeg(frame: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "JPEG", quality=95)
    return base64.b64encode(buffer.getvalue()).decode()


def _tokens(frame: Array) -> int:
    return int(frame.shape[0] * frame.shape[1] // PairFraming.SIDE**2) + DELIMITERS


def _as_video(clip: Clip) -> tuple[list[dict[str, Any]], dict[str, Any], int]:
    """The message's parts, the request's options, and the fewest tokens that the frames can take."""
    clip = clip.paired()
    url = "data:video/jpeg;base64," + ",".join(map(_jpeg, clip.frames))
    video = {
        "num_frames": -1,  # without it, vLLM silently keeps the first 32
        "fps": 1.0,
        "frames_indices": list(clip.rows),
        "total_num_frames": max(clip.video_rows, len(clip.rows)),
        "duration": float(clip.video_rows),
    }
    options = {"media_io_kwargs": {"video": video}}
    expected = len(clip.rows) // 2 * (_tokens(clip.frames[0]) + SHORTEST_MARKER)
    return [{"type": "video_url", "video_url": {"url": url}}], options, expected


def _as_images(clip: Clip) -> tuple[list[dict[str, Any]], dict[str, Any], int]:
    parts: list[dict[str, Any]] = []
    for row, frame in zip(clip.rows, clip.frames, strict=True):
        parts.append({"type": "text", "text": f"<{row:.1f} seconds>"})
        parts.append({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{_jpeg(frame)}"}})
    return parts, {}, sum(map(_tokens, clip.frames))
