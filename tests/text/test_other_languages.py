"""How languages other than English are spoken out, pronounced and compared."""
# ruff: noqa: RUF001

import pytest

from preprocess.text import espeak, mandarin
from preprocess.text.front_end import is_unreadable, pronounced_words
from preprocess.text.letters import joined, length_in_letters, sounds, spoken_words
from preprocess.text.rules.cldr import Cldr
from preprocess.text.rules.conventions import CONVENTIONS, DIGITS, UNSURE
from preprocess.text.spoken import spoken_form
from preprocess.text.symbols import with_every_stress

pytestmark = pytest.mark.quick


def read(text, language, lexicon=None):
    return pronounced_words(text, language, "espeak", lexicon or {})


def said(text, language):
    return " ".join("".join(word.pronunciations[0]) for word in read(text, language))


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "1 Katze und 40 000 Leute", "eine katze und vierzigtausend leute"),
        ("de", "am 9.11.1989", "am neunten november neunzehnhundertneunundachtzig"),
        ("de", "der 4. Satz in der 5. Zeile", "der vierte satz in der fünften zeile"),
        ("de", "Es waren 7. Dann z.B. um 1:05 Uhr", "es waren sieben dann zum beispiel um ein uhr fünf"),
        ("de", "-2,75 °C", "minus zwei komma sieben fünf grad celsius"),
        ("de-ch", "1'200 CHF", "eintausendzweihundert schweizer franken"),
        ("fr", "la 1re fois à 21h05", "la première fois à vingt-et-une heures cinq"),
        ("fr", "le 01/08/1914", "le premier août mille neuf cent quatorze"),
        ("fr", "4 000 000 €", "quatre millions d'euros"),
        ("fr", "M. Roy, au XVIe siècle", "monsieur roy au seizième siècle"),
        ("fr-be", "78", "septante-huit"),
        ("es", "31 años, 31 casas y 400 personas", "treinta y un años treinta y una casas y cuatrocientas personas"),
        ("es", "el 3er piso, 7,25 €", "el tercer piso siete euros veinticinco céntimos"),
        ("es", "3,1416 y 0,05", "tres coma catorce dieciséis y cero coma cero cinco"),
        ("es", "hace 30° hoy, 25° C", "hace treinta grados hoy veinticinco grados celsius"),
        ("pt-br", "300 mil pessoas", "trezentas mil pessoas"),
        ("zh", "13900001111", "一 三 九 〇 〇 〇 〇 一 一 一 一"),
        ("es-mx", "$1,200 o 2.5 km", "mil doscientos pesos o dos punto cinco kilómetros"),
        ("it", "7,5 milioni alle 9:15", "sette virgola cinque milioni alle nove e un quarto"),
        ("it", "3/4 di 2 l", "tre quarti di due litri"),
        ("pt-br", "17 e 2 casas por R$ 3,40", "dezessete e duas casas por três reais e quarenta centavos"),
        ("pt", "17", "dezassete"),
        ("nl", "de 8ste om 7:20 uur", "de achtste om zeven uur twintig"),
        ("ru", "2 книги за 21 ₽", "две книги за двадцать один рубль"),
        ("ru", "в 1961 г. около 5 км", "в тысяча девятьсот шестьдесят первом году около пяти километров"),
        ("ru", "7-го и 12 апреля", "седьмого и двенадцатого апреля"),
        ("tr", "%4,05", "yüzde dört virgül sıfır beş"),
        ("tr", "Irmak İyi 6'ncı", "ırmak iyi altıncı"),
        ("pl", "5 kg", "pięć kilogramów"),
        ("hi", "२,००,०००", "दो लाख"),
        ("zh", "1998年有2个，占8%", "一 九 九 八 年 有 两 个 占 百 分 之 八"),
        ("ko", "6월에 4명", "유월 에 네 명"),
        ("de", "1 Mio. Euro und 2 Mrd. €", "eine million euro und zwei milliarden euro"),
        ("de", "vom 2. bis 4. Mai, am 6.12.", "vom zweiten bis vierten mai am sechsten dezember"),
        ("de", "201 Tage, TOP 10, PLZ 01", "zweihundertein tage top zehn plz null eins"),
        ("de", "Er war 2001 Arzt. Zähle bis 10.", "er war zweitausendeins arzt zähle bis zehn"),
        ("de", "9.15-11.00 Uhr", "neun uhr fünfzehn elf uhr"),
        ("fr", "au 01.20.30.40.50", "au zéro un vingt trente quarante cinquante"),
        ("fr", "3€20 ou 4 M€", "trois euros vingt centimes ou quatre millions d'euros"),
        ("es", "en 1605 salió", "en mil seiscientos cinco salió"),
        ("es", "4:15 pm y 10 p. m.", "cuatro y cuarto de la tarde y diez de la noche"),
        ("es-mx", "$30 pesos o $2 dólares", "treinta pesos o dos dólares"),
        ("it", "alle 7.20, 2 mln", "alle sette e venti due milioni"),
        ("ca", "4 de març", "quatre de març"),
        ("nl", "1 kind", "één kind"),
        ("sv", "år 1905", "år nittonhundrafem"),
        ("ru", "с 3 детьми о 5 книгах", "с тремя детьми о пяти книгах"),
        ("ru", "2 тыс. руб. и 7 млн", "две тысячи рублей и семь миллионов"),
        ("hu", "5 Ft", "öt forint"),
        ("fa", "۵٪", "پنج درصد"),
        ("zh", "021-6543210", "〇 二 一 六 五 四 三 二 一 〇"),
        ("zh", "2斤，2km，2月，2年级", "两 斤 两 公 里 二 月 二 年 级"),
        ("zh", "3000年前，-4，1/5，105", "三 千 年 前 负 四 五 分 之 一 一 百 零 五"),
        ("ko", "1번째 3시즌 3시간", "첫 번째 삼 시즌 세 시간"),
        ("en", "Part Ⅻ, isn`t ２０ 000", "part twelve isn't twenty thousand"),
    ],
)
def test_what_is_written_is_spoken_by_the_languages_own_conventions(language, written, spoken):
    words = spoken_form(written, language)
    assert " ".join(word.word for word in words) == spoken
    assert not any(word.unknown for word in words)


@pytest.mark.parametrize("language", CONVENTIONS)
def test_every_form_that_a_convention_names_is_in_cldr(language):
    x = CONVENTIONS[language]
    forms = {x.year, x.hour, *x.genders.values(), *x.forms.values(), *x.cases.values(), *x.ordinals.values()}
    assert all(Cldr(language).numeral(3, form) for form in forms - {DIGITS, UNSURE})


@pytest.mark.parametrize(
    ("language", "text", "unknown", "noise"),
    [
        ("de", "1 Schrank", ["ein"], []),
        ("de", "Das ist lt. dem Plan", ["lt"], []),
        ("de", "ja § да ☃ ♪", ["§", "да", "☃"], ["да", "☃"]),
        ("es", "el 2° piso", ["segundo"], []),
        ("ru", "из 3-х", ["третьих"], []),
        ("pl", "2 kobiety", ["dwa"], []),
        ("pl", "od 5 lat", ["pięć"], []),
        ("cs", "2000", ["dva", "tisíce"], []),
        ("uk", "5 травня", ["п'ять", "травня"], []),
        ("sv", "1 bil", ["ett"], []),
        ("ru", "до 2 км", ["двух", "километра"], []),
        ("de", "Bonn, 2. Mai, seit 3. Mai", ["dritter", "mai"], []),
        ("de", "Version 2.5", ["zwei", "komma", "fünf"], []),
        ("de", "Karl IV. in St. Gallen", ["vierte", "st"], []),
        ("nl", "06-11 111 111", ["nul", "zes", "elf", "honderdelf", "honderdelf"], []),
        ("ko", "3번", ["삼"], []),
        ("ru", "это Linux", ["linux"], []),
        ("zh", "用 Linux", ["linux"], []),
        ("ko", "漢 나라", ["漢"], ["漢"]),
        ("ja", "これはдаです", ["да"], ["да"]),
    ],
)
def test_what_is_not_understood_is_marked(language, text, unknown, noise):
    words = read(text, language)
    assert [word.word for word in words if word.unknown] == unknown
    assert [word.word for word in words if word.pronunciations == [("spn",)]] == noise


SENTENCES = {
    "de": "Die E-Mail vom ADAC kam gestern, und wir lasen sie.",
    "fr": "Y a-t-il quelqu'un, dit-on aujourd'hui chez les amis ?",
    "es": "¿Dónde está la oficina de la ONU?",
    "it": "Dammi un po' d'acqua, per favore.",
    "pt": "Disse-lhe que o pai e a irmã vêm amanhã, que é o fundamento.",
    "nl": "'s Avonds drinken we zo'n kopje thee aan het IJ.",
    "ca": "El col·legi és a prop d'aquí, porta-m'hi.",
    "ro": "Într-o zi mi-a spus că are dreptul de a apăra casa.",
    "ru": "Кто-то пришёл из-за реки.",
    "uk": "П'ять м'ячів лежать будь-де.",
    "pl": "Biało-czerwona flaga wisi w oknie od 15 lat.",
    "cs": "Půjdeš-li s námi, bude to dobré.",
    "tr": "Işık İstanbul'da 15 gün kaldı.",
    "sv": "Vi såg 25 fåglar på TV i går.",
    "fi": "Linja-auto lähtee kello 12.",
    "hu": "Tudod-e, hogy 25 alma van itt?",
    "el": "Σ' αγαπώ πολύ, φίλε μου.",
    "id": "Anak-anak bermain dengan 12 bola.",
    "vi": "Hôm nay trời rất đẹp.",
    "hi": "वह धीरे-धीरे 25 क\u093cदम चला।",
    "bn": "আমি বা\u09dcি যাই।",
    "ta": "நான் பள்ளிக்குச் செல்கிறேன்.",
    "ar": "ذهب الولد إلى المدرسة.",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_an_ordinary_sentence_has_the_phones_that_espeak_gives_it(language):
    text = SENTENCES[language]
    assert said(text, language).replace(" ", "") == "".join(espeak.phones_of(text, espeak.voice_for(language)))


@pytest.mark.parametrize(
    ("word", "phones"),
    [("roues", "ʁˈu"), ("jouent", "ʒˈu"), ("avouent", "avˈu"), ("jouer", "ʒwˈe"), ("ouest", "wˈɛst")],
)
def test_french_ou_is_a_vowel_before_a_silent_e(word, phones):
    assert said(word, "fr") == phones


@pytest.mark.parametrize("language", ["fr", "fr-be"])
def test_a_french_liaison_may_be_left_unsaid_unless_it_is_obligatory(language):
    words = read(
        "les amis d'un enfant jouent à sept heures mais euh on attend", language, {"heures": [("œ", "ʁ", "z")]}
    )
    assert {word.word: list(map("".join, word.pronunciations)) for word in words if len(word.pronunciations) > 1} == {
        "jouent": ["ʒˈut", "ʒˈu"],
        "mais": ["mɛz", "mɛ"],
    }


@pytest.mark.parametrize(("language", "text"), [("hu", "május 12-én"), ("el", "ο 3ος"), ("bg", "през 1990 г.")])
def test_espeak_gets_the_endings_and_full_stops_that_it_needs(language, text):
    assert said(text, language).replace(" ", "") == "".join(espeak.phones_of(text, language))


def test_an_emoji_does_not_make_a_text_unreadable():
    assert [word.word for word in read("gut 😀 👍 да \ufffd", "de") if is_unreadable(word)] == ["да", "\ufffd"]


def test_two_japanese_numbers_are_not_read_as_one():
    assert said("3-1", "ja") == "saɴ itɕi"


def test_an_elided_article_stays_on_its_number():
    assert said("l'8 marzo", "it").replace(" ", "") == said("l'otto marzo", "it").replace(" ", "")


def test_a_long_run_of_digits_is_read_in_pieces():
    assert [word.word for word in read("7" * 2000, "de")] == ["sieben"] * 2000


def test_a_mark_of_stress_is_followed():
    assert said("за\u0301мок замо\u0301к з+амок", "ru") == "zˈɑmʌk zamˈok zˈɑmʌk"


def test_a_lexicon_has_whole_words_and_the_parts_of_compounds():
    words = read("Anna-Lena, E-Mail", "de", {"lena": [("l", "e")], "e-mail": [("i", "m")]})
    assert [(word.word, word.pronunciations) for word in words[1:]] == [
        ("lena", [("l", "e")]),
        ("e-mail", [("i", "m")]),
    ]
    assert [word.pronunciations for word in read("猫が", "ja", {"猫": [("n", "a")]})] == [[("n", "a")], [("ɡ", "a")]]


def test_a_voice_without_a_dictionary_is_none_and_a_region_has_its_own():
    assert [espeak.voice_for(x) for x in ("fo", "es-ar", "es", "cmn-hans-cn")] == [None, "es-419", "es", "cmn"]


def test_every_pinyin_syllable_has_mandarin_phones_of_its_own():
    from pypinyin.contrib.tone_convert import to_normal
    from pypinyin.pinyin_dict import pinyin_dict

    syllables = {to_normal(x) for readings in set(pinyin_dict.values()) for x in readings.split(",")}
    phones = {syllable: mandarin.phones_of(syllable + "2") for syllable in syllables}
    assert len(phones) > 400
    assert [x for x in phones if sum(phone.endswith("2") for phone in phones[x]) != 1] == []
    assert len(set(phones.values())) == len(phones)
    assert phones["xiong"] == ("ɕ", "j", "ʊ2", "ŋ")


@pytest.mark.parametrize(
    ("characters", "pinyin"),
    [
        ("你好", "ni2 hao3"),
        ("很冷", "hen2 leng3"),
        ("展览馆", "zhan2 lan2 guan3"),
        ("小老虎", "xiao3 lao2 hu3"),
        ("一样一起第一", "yi2 yang4 yi4 qi3 di4 yi1"),
        ("不对不来", "bu2 dui4 bu4 lai2"),
        ("朋友的衣服", "peng2 you5 de5 yi1 fu5"),
        ("太长了", "tai4 chang2 le5"),
        ("他得还钱", "ta1 dei3 huan2 qian2"),
        ("慢慢地走", "man4 man4 de5 zou3"),
    ],
)
def test_mandarin_tones_change_before_others(characters, pinyin):
    assert " ".join(mandarin.pinyin(characters)) == pinyin


def test_mandarin_is_the_same_in_both_scripts():
    assert said("銀行的音樂很乾淨，他看著長城", "zh-tw") == said("银行的音乐很干净，他看着长城", "zh")
    assert said("銀行", "zh") == "ji2n xɑ2ŋ"


def test_japanese_has_readings_particles_and_counters():
    text = "私は学校へ、3本を。"
    found = [(text[x.start : x.end], "".join(x.pronunciations[0]), x.punctuation) for x in read(text, "ja")]
    assert found == [
        ("私", "wataɕi", []),
        ("は", "wa", []),
        ("学校", "ɡaʔkoo", []),
        ("へ", "e", [","]),
        ("3", "saɴ", []),
        ("本", "boɴ", []),
        ("を", "o", ["."]),
    ]


@pytest.mark.parametrize(
    ("written", "phones"),
    [
        ("국물", "kuŋmul"),
        ("신라", "silla"),
        ("같이", "katɕʰi"),
        ("학교", "hak̚k͈jo"),
        ("100만", "pɛŋ man"),
        ("16", "simnjuk̚"),
    ],
)
def test_korean_has_its_sound_changes(written, phones):
    assert said(written, "ko") == phones


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("zh", "這裡有25個人", "这里有二十五个人"),
        ("yue", "廣東話", "广东话"),
        ("ja", "猫が3匹います", "ねこが三匹います"),
        ("sr", "Љубав и џеп", "Ljubav i džep"),
        ("ru", "Ещё 2 кни\u0301ги", "еще две книги"),
        ("ar", "كِتَابٌ أحمد", "كتاب احمد"),
        ("tr", "IŞIK", "ışık"),
        ("de", "Straße, 21 %", "Strasse einundzwanzig Prozent"),
        ("fr", "peut-être 80 €", "peut être quatre vingts euros"),
        ("ko", "3개", "세 개"),
    ],
)
def test_script_and_spelling_out_make_no_difference_to_a_comparison(language, one, other):
    assert sounds(one, language) == sounds(other, language)
    assert sounds(one, language) != sounds(other[1:], language)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("zh", "我明天早上和朋友一起去学校"),
        ("ja", "あしたの朝、友だちと学校へ行きます"),
        ("ko", "내일 아침에 친구와 함께 학교에 갑니다"),
        ("ar", "سأذهب غدا صباحا إلى المدرسة مع صديق"),
    ],
)
def test_a_sentence_has_about_as_many_letters_in_any_script(language, text):
    english = len(joined(spoken_words("Tomorrow morning I will go to school with a friend", "en")))
    assert length_in_letters(joined(spoken_words(text, language))) == pytest.approx(english, rel=0.25)


def test_a_table_of_several_languages_does_not_cross_their_stresses_and_tones():
    assert with_every_stress(["ˈa", "ˌe", "i1", "u2", "k"]) == {*"ˈa ˌa a ˈe ˌe e i i1 i2 u u1 u2 k".split()}  # noqa: SIM905
