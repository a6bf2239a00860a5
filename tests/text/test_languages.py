import pytest

from citetrace.text.languages import guess_language, unknown_languages

TEXTS = {
    "English": "The dose is 10 mg, as in the leaflet for Besançon.",
    "French": "La dose est de 10 mg pour les adultes.",
    "German": "Die Dosis ist nicht zu hoch.",
    "Spanish": "Los ingresos subieron un 5 % en 2023.",
    "Czech": "Doporučená dávka pro dospělé je deset miligramů denně.",
    "Chinese": "剂量是100毫克[1]。",
    "Japanese": "投与量は100ミリグラムです。",
    "Korean": "성인의 권장 용량은 하루 100mg입니다.",
    "Russian": "Рекомендуемая доза для взрослых составляет 10 мг в день.",
    "Georgian": "რეკომენდებული დოზა არის ათი მილიგრამი.",
}


@pytest.mark.parametrize(("language", "text"), [*TEXTS.items(), ("Chinese", "這個劑量是100毫克。")])
def test_languages_have_english_names(language, text):
    assert guess_language(text) == language


@pytest.mark.parametrize(
    "text",
    [
        "",
        "10 mg",
        "Bloating",
        "Tokyo (東京) is big.",
        "Los Angeles, San Jose, Las Vegas, El Paso",
        "Nausea, diarrhoea, vertigo, insomnia",
        "Escherichia coli, Staphylococcus aureus, Candida albicans",
        "α = 0.5, β = 2, γ = 3, δ = 4",
        "| Drug | Dose |\n|---|---|\n| Ibuprofen | 200 mg |\n| Paracetamol | 500 mg |",
        '{"id": 1, "lat": 3.4, "lon": 2, "uuid": "de-ad", "tags": null}',
        "def f(x):\n    return np.sum(x, axis=0) / len(x)",
        "for (int i = 0; i < n; i++) { var el = del(des, la); }",
    ],
)
def test_short_english_tables_and_code_are_not_foreign(text):
    assert guess_language(text) in (None, "English")


def test_control_characters_and_surrogates_are_ignored():
    assert guess_language("\x00\x1b\x85\ud800\uffff " + TEXTS["German"]) == "German"


@pytest.mark.parametrize(
    ("known", "language"),
    [
        ("Chinese", "Chinese"),
        ("German", "German"),
        ("Han script", "Chinese"),
        ("Hiragana script", "Japanese"),
        ("Hangul script", "Korean"),
        ("Cyrillic script", "Russian"),
        ("another script", "Georgian"),
        ("another language", "Czech"),
    ],
)
def test_a_stored_name_covers_its_language_alone(known, language):
    assert unknown_languages(TEXTS.values(), [known]) == sorted(TEXTS.keys() - {language})


def test_nothing_is_unknown_without_a_guess_or_a_list():
    assert unknown_languages(["10 mg"], ["German"]) == unknown_languages(TEXTS.values(), []) == []
