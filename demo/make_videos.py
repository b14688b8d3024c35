"""Make the demo's videos and manifest: slow pans over public-domain photographs, with a synthetic narrator.

pip install piper-tts scikit-image
python demo/make_videos.py
"""

import json
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from piper import PiperVoice
from skimage import data

HERE = Path(__file__).parent
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SIZE, FPS, SCENE_SECONDS = (480, 270), 10, 5
NARRATION = {
    "astronaut": "An astronaut poses in her orange suit.",
    "rocket": "The rocket waits on its launch pad at dusk.",
    "hubble_deep_field": "Each of these lights is a distant galaxy.",
    "chelsea": "The cat looks at us with green eyes.",
    "coffee": "A cup of coffee stands on the table.",
    "camera": "A photographer sets up his tripod.",
    "coins": "These old coins were found at Pompeii.",
    "brick": "This wall is built of bricks.",
    "grass": "Short grass covers the field.",
    "gravel": "The path is made of small stones.",
    "cell": "A single cell floats under the microscope.",
    "retina": "This is the back of a human eye.",
    "immunohistochemistry": "The tissue has been stained brown.",
}
# Each video's split, its scenes, and the scenes that are its summaries.
VIDEOS = {
    "morning": ("train", ["chelsea", "brick", "coffee", "camera"], [0, 2]),
    "tour": ("train", ["camera", "rocket", "coins", "chelsea", "hubble_deep_field", "coffee"], [1, 3]),
    "landing": ("val", ["grass", "astronaut", "gravel"], [1]),
    "lab": ("test", ["cell", "retina", "immunohistochemistry"], [1]),
}


def pan(name):
    photograph = Image.fromarray(getattr(data, name)()).convert("RGB")
    for step in np.linspace(0, 1, SCENE_SECONDS * FPS):
        width = photograph.width * (1 - 0.1 * step)
        height = width * SIZE[1] / SIZE[0]
        left, top = (photograph.width - width) / 2, (photograph.height - height) * (0.2 + 0.1 * step)
        yield photograph.resize(SIZE, Image.Resampling.BICUBIC, (left, top, left + width, top + height))


def write(path, scenes, voice):
    rate = voice.config.sample_rate
    sound = np.zeros((len(scenes), SCENE_SECONDS * rate), np.float32)
    for row, scene in zip(sound, scenes, strict=True):
        speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(NARRATION[scene])])
        row[rate // 2 : rate // 2 + len(speech)] = 0.7 * speech
    with av.open(path, "w", container_options={"movflags": "faststart"}) as file:
        video = file.add_stream("libx264", FPS, {"crf": "27", "g": "50"}, width=SIZE[0], height=SIZE[1])
        audio = file.add_stream("aac", rate, layout="mono", bit_rate=40_000)
        for scene in scenes:
            for picture in pan(scene):
                file.mux(video.encode(av.VideoFrame.from_image(picture)))
        frame = av.AudioFrame.from_ndarray(sound.reshape(1, -1), "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        file.mux(video.encode(None) + audio.encode(frame) + audio.encode(None))


def main():
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + ending) for ending in ("", ".json"))
    voice = PiperVoice.load(model, config)
    (HERE / "videos").mkdir(exist_ok=True)
    with (HERE / "manifest.jsonl").open("w") as manifest:
        for name, (split, scenes, chosen) in VIDEOS.items():
            write(HERE / "videos" / f"{name}.mp4", scenes, voice)
            summaries = [[[SCENE_SECONDS * scene, SCENE_SECONDS * (scene + 1)]] for scene in chosen]
            print(
                json.dumps({"video": f"videos/{name}.mp4", "split": split, "summaries": summaries}),
                file=manifest,
            )


if __name__ == "__main__":
    main()
