"""Languages as users name them, as Whisper codes them, and as NLLB-200 does."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lingua import LanguageDetector

# Whisper's code, NLLB's code ("-" where it has none), then other names: ISO 639 codes and English names.
_TABLE = """
af afr_Latn afrikaans; am amh_Ethi amharic; ar arb_Arab ara arabic; as asm_Beng assamese;
az azj_Latn aze azerbaijani; ba bak_Cyrl bashkir; be bel_Cyrl belarusian; bg bul_Cyrl bulgarian;
bn ben_Beng bengali bangla; bo bod_Tibt tib tibetan; br - bre breton; bs bos_Latn bosnian;
ca cat_Latn catalan valencian; cs ces_Latn cze czech; cy cym_Latn wel welsh; da dan_Latn danish;
de deu_Latn ger german deutsch; el ell_Grek gre greek; en eng_Latn english;
es spa_Latn spanish castilian español; et est_Latn estonian; eu eus_Latn baq basque;
fa pes_Arab fas per persian farsi; fi fin_Latn finnish; fo fao_Latn faroese; fr fra_Latn fre french français;
gl glg_Latn galician; gu guj_Gujr gujarati; ha hau_Latn hausa; haw - hawaiian; he heb_Hebr iw hebrew;
hi hin_Deva hindi; hr hrv_Latn croatian; ht hat_Latn haitian; hu hun_Latn hungarian; hy hye_Armn arm armenian;
id ind_Latn in indonesian; is isl_Latn ice icelandic; it ita_Latn italian italiano; ja jpn_Jpan japanese;
jw jav_Latn jv javanese; ka kat_Geor geo georgian; kk kaz_Cyrl kazakh; km khm_Khmr khmer; kn kan_Knda kannada;
ko kor_Hang korean; la - lat latin; lb ltz_Latn luxembourgish; ln lin_Latn lingala; lo lao_Laoo;
lt lit_Latn lithuanian; lv lvs_Latn lav latvian; mg plt_Latn mlg malagasy; mi mri_Latn mao maori;
mk mkd_Cyrl mac macedonian; ml mal_Mlym malayalam; mn khk_Cyrl mon mongolian; mr mar_Deva marathi;
ms zsm_Latn msa may malay; mt mlt_Latn maltese; my mya_Mymr bur burmese myanmar; ne npi_Deva nep nepali;
nl nld_Latn dut dutch flemish; nn nno_Latn nynorsk; no nob_Latn nb nor norwegian bokmal bokmål;
oc oci_Latn occitan; pa pan_Guru punjabi panjabi; pl pol_Latn polish; ps pbt_Arab pus pashto;
pt por_Latn portuguese português; ro ron_Latn rum romanian; ru rus_Cyrl russian; sa san_Deva sanskrit;
sd snd_Arab sindhi; si sin_Sinh sinhala sinhalese; sk slk_Latn slo slovak; sl slv_Latn slovenian slovene;
sn sna_Latn shona; so som_Latn somali; sq als_Latn sqi alb albanian; sr srp_Cyrl serbian;
su sun_Latn sundanese; sv swe_Latn swedish; sw swh_Latn swa swahili; ta tam_Taml tamil; te tel_Telu telugu;
tg tgk_Cyrl tajik; th tha_Thai thai; tk tuk_Latn turkmen; tl tgl_Latn fil tagalog filipino;
tr tur_Latn turkish; tt tat_Cyrl tatar; uk ukr_Cyrl ukrainian; ur urd_Arab urdu; uz uzn_Latn uzb uzbek;
vi vie_Latn vietnamese; yi ydd_Hebr yid yiddish; yo yor_Latn yoruba; yue yue_Hant cantonese;
zh zho_Hans chi cmn chinese mandarin
"""
_ROWS = [row.split() for row in _TABLE.split(";")]
_NLLB = {code: nllb for code, nllb, *_ in _ROWS if nllb != "-"}
_WHISPER = {name: code for code, nllb, *names in _ROWS for name in (code, nllb[:3], *names) if name != "-"}
# Written in Latin and in Cyrillic letters, of which NLLB knows one.
_TWO_ALPHABETS = ("az", "bs", "kk", "sr", "tk", "tt", "uz")


def whisper_code(text: str) -> str | None:
    """Whisper's code for "de", "German", "de-DE" or "deu". None if Whisper lacks the language."""
    name = text.strip().casefold()
    if "nynorsk" in name or name.startswith("zh-yue"):
        return "nn" if "nynorsk" in name else "yue"
    # What follows the language is a region or a script: de-DE, zho_Hans, "Chinese (Simplified)".
    return _WHISPER.get(re.split(r"[-_]|\s*\(|\s+(?:creole|bokm[aå]l)$", name)[0])


def nllb_code(language: str, text: str) -> str | None:
    """NLLB's code for a text in one of Whisper's languages. None if NLLB lacks the language or script."""
    code = _NLLB.get(language)
    if language == "zh":
        # Each national character set holds one form of the characters that differ.
        simplified, traditional = (len(text.encode(name, "ignore")) for name in ("gb2312", "big5"))
        return "zho_Hant" if traditional > simplified else "zho_Hans"
    if code and language in _TWO_ALPHABETS:
        cyrillic, latin = (len(re.findall(letters, text)) for letters in ("[Ѐ-ӿ]", "[A-Za-zÀ-ʯ]"))
        if latin > cyrillic if code.endswith("Cyrl") else cyrillic > latin:
            return None
    return code


def written_language(text: str) -> str | None:
    """Whisper's code for the language of a text. None if it cannot be told, or Whisper lacks it."""
    language = _detector().detect_language_of(text)
    return whisper_code(language.iso_code_639_1.name) if language else None


@cache
def _detector() -> "LanguageDetector":
    from lingua import LanguageDetectorBuilder

    return LanguageDetectorBuilder.from_all_languages().build()
