"""Words for numbers, scales, units and months in English, German, Spanish, French, Chinese and Japanese.

All are in lower case. They are kept apart from `quantities`, because stored detectors depend on its tables.
"""

from citetrace.text.quantities import CURRENCIES, ENGLISH, ORDINALS, UNITS, numbered

Unit = tuple[str, float, float]  # as in `UNITS`
NO_UNIT: Unit = ("", 1.0, 0.0)


def _spell(values: dict[str, float]) -> dict[str, float]:
    return {word: value for words, value in values.items() for word in words.split()}


GERMAN = numbered("null eins/ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf", 0)
GERMAN |= numbered("dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn", 13)
GERMAN |= numbered("zwanzig dreißig/dreissig vierzig fünfzig sechzig siebzig achtzig neunzig", 20, 10)
FRENCH = numbered("zéro un/une deux trois quatre cinq six sept huit neuf", 0)
FRENCH |= numbered("dix onze douze treize quatorze quinze seize", 10)
FRENCH |= numbered("vingt trente quarante cinquante soixante septante quatre-vingt/quatre-vingts nonante", 20, 10)
NUMBERS = (
    GERMAN
    | FRENCH
    | ENGLISH
    | numbered("cero uno/una dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince", 0)
    | numbered("dieciséis diecisiete dieciocho diecinueve veinte veintiuno/veintiún/veintiuna veintidós", 16)
    | numbered("veintitrés veinticuatro veinticinco veintiséis veintisiete veintiocho veintinueve", 23)
    | numbered("treinta cuarenta cincuenta sesenta setenta ochenta noventa cien/ciento", 30, 10)
    | {
        stem + ending: value
        for stem, value in numbered("dosc tresc cuatroc quin seisc setec ochoc novec", 200, 100).items()
        for ending in ("ientos", "ientas")
    }
    | _spell({"a an eine einem einen einer": 1, "twice zweimal": 2, "dreimal": 3, "anderthalb eineinhalb": 1.5})
    | _spell({"half halbe halben halbes hälfte medio media mitad demi demie moitié 半 ½": 0.5, "¼": 0.25, "¾": 0.75})
)
ARTICLES = frozenset(["a", "an", "ein", "eine", "einem", "einen", "einer", "un", "una", "une"])
# Without a unit or a scale, these are as likely to be ordinary words.
DOUBTFUL = {*ORDINALS, "one", "uno", "once", "seize", "null", "zero", "cent", "mil", "sept", "dos", "twice"}
DENOMINATORS = numbered("third/thirds/drittel/tercio/tercios/tiers quarter/quarters/viertel/cuartos/quart/quarts", 3)
DENOMINATORS |= _spell({"fifth fifths fünftel": 5, "tenth tenths zehntel": 10})
CJK_DIGITS = numbered("〇/零 一 二/两/兩 三 四 五 六 七 八 九", 0)
SCALES = _spell(
    {
        "十": 10,
        "dozen dutzend docena docenas douzaine douzaines": 12,
        "hundred hundert cent cents 百": 1e2,
        "thousand tausend tsd mil mille k 千": 1e3,
        "万 萬": 1e4,
        "million millions millionen mio mill mn millón millon millones m": 1e6,
        "亿 億": 1e8,
        "billion bn b milliarde milliarden mrd milliard milliards md mds": 1e9,
        "trillion tn billionen billions billón billones 兆": 1e12,
    }
)
LEADING_SCALES = frozenset(["hundred", "hundert", "cent", "thousand", "tausend", "mil", "mille", *"十百千"])
MONTHS = numbered(
    """january/jan/januar/jänner/enero/janvier/janv february/feb/februar/febrero/février/févr
    march/mar/märz/marzo/mars april/apr/abril/avril may/mai/mayo june/jun/juni/junio/juin july/jul/juli/julio/juillet
    august/aug/agosto/août september/sep/sept/septiembre/septembre october/oct/oktober/okt/octubre/octobre
    november/nov/noviembre/novembre december/dec/dezember/dez/diciembre/décembre/déc""",
    1,
)
COUNTERS = "个個人名位件次回本台辆輛家种種张張只条條所座项項例倍份层層階枚匹冊社校つ部届场場篇章国"

# Spellings by the English unit that they stand for. An underscore is a space.
_TRANSLATIONS = {
    "mcg": "mikrogramm microgramo microgramos microgramme microgrammes 微克 マイクログラム",
    "mg": "milligramm miligramo miligramos milligramme milligrammes 毫克 ミリグラム",
    "g": "gramm gramo gramos gramme grammes 克 グラム",
    "kg": "kilogramm kilogramo kilogramos kilogramme kilogrammes 千克 公斤 キログラム キロ",
    "ton": "t tonnen tonelada toneladas 吨 噸 トン",
    "lb": "pfund libra libras 磅 ポンド",
    "mm": "millimetern milímetro milímetros millimètre millimètres 毫米 ミリメートル ミリ",
    "cm": "zentimeter zentimetern centímetro centímetros centimètre centimètres 厘米 センチメートル センチ",
    "m": "metern metro metros mètre mètres 米 メートル",
    "km": "kilometern kilómetro kilómetros kilomètre kilomètres 公里 千米 キロメートル キロ",
    "inch": "zoll pulgada pulgadas pouce pouces 英寸 インチ",
    "ft": "fuß pies pieds 英尺 フィート",
    "mile": "meile meilen milla millas 英里 マイル",
    "m²": "m2 qm quadratmeter quadratmetern metros_cuadrados mètres_carrés 平方米 平方メートル",
    "km²": "km2 quadratkilometer quadratkilometern kilómetros_cuadrados kilomètres_carrés 平方公里 平方キロメートル",
    "ha": "hektar hectárea hectáreas 公顷 ヘクタール",
    "ml": "mililitro mililitros 毫升 ミリリットル",
    "l": "litern litro litros 升 リットル",
    "ms": "millisekunden milisegundos millisecondes 毫秒 ミリ秒",
    "sec": "sekunde sekunden segundo segundos seconde secondes 秒 秒钟 秒間",
    "min": "minuten minuto minutos 分钟 分鐘 分間 分",
    "h": "std stunde stunden hora horas heure heures 小时 个小时 小時 時間",
    "day": "tag tage tagen tägig tägige tägigen día días dias jour jours 天 日 日間",
    "week": "woche wochen semana semanas semaine semaines 周 星期 个星期 週 週間",
    "month": "monat monate monaten mes meses mois 个月 個月 か月 ヶ月 カ月 ヵ月 ケ月",
    "year": "jahr jahre jahren jährige jähriger jährigen año años an ans année années 年 年間 岁 歲 歳",
    "km/h": "stundenkilometer kilometer_pro_stunde kilómetros_por_hora kilomètres_par_heure 公里/小时",
    "w": "vatios 瓦 ワット",
    "kw": "kilovatios 千瓦 キロワット",
    "mw": "megavatios mégawatts 兆瓦 メガワット",
    "kwh": "kilowatt_hours kilowatt-hours kilowattstunden 千瓦时",
    "%": "prozent prozentpunkte prozentpunkten por_ciento puntos_porcentuales pour_cent points_de_pourcentage "
    "percentage_point percentage_points パーセント 个百分点",
    "°c": "℃ celsius grad_celsius grados_celsius grados_centígrados degrés_celsius 摄氏度",
    "°f": "℉ fahrenheit grad_fahrenheit grados_fahrenheit degrés_fahrenheit 华氏度",
    "usd": "us$ us-dollar us_dollars dólar dólares 美元 ドル 米ドル",
    "eur": "欧元 ユーロ",
}
_OTHER_UNITS: dict[tuple[str, float], str] = {
    ("pounds", 1): "gbp pound pounds pounds_sterling pfund libra libras livres_sterling 英镑 ポンド",
    ("yen", 1): "jpy yen yens yenes 円 日元",
    ("yuan", 1): "¥ cny rmb yuan yuans yuanes 元 人民币 人民元",
    ("francs", 1): "chf franken francs francos",
    ("euros", 0.01): "cent cents céntimos centimes",
    ("share", 10): "割 成",
    ("", 1): "分 日",  # also a score and a day of the month
}
# Each spelling with every unit that it may stand for.
SPELLINGS: dict[str, tuple[Unit, ...]] = {}
for _unit, _spellings in (
    *((unit, spelling.replace(" ", "_")) for spelling, unit in UNITS.items()),
    *(((kind, 1.0, 0.0), sign) for sign, kind in CURRENCIES.items()),
    *((UNITS[english], spellings) for english, spellings in _TRANSLATIONS.items()),
    *(((*unit, 0.0), spellings) for unit, spellings in _OTHER_UNITS.items()),
):
    for _spelling in _spellings.split():
        _spelling = _spelling.replace("_", " ")
        SPELLINGS[_spelling] = (*SPELLINGS.get(_spelling, ()), _unit)

HEDGES_BEFORE = {
    "floor": "over|more than|above|at least|exceed(?:s|ed|ing)?|upwards of|über|mehr als|mindestens|más de|al menos"
    "|plus de|au moins|超过|超過|至少|>|≥",
    "ceiling": "under|less than|fewer than|below|up to|nearly|almost|unter|weniger als|bis zu|fast|knapp|menos de|casi"
    "|hasta|moins de|presque|près de|jusqu'à|近|不到|不足|<|≤",
    "near": r"about|around|roughly|approximately|approx\.?|some|close to|estimated|etwa|rund|ungefähr|circa|ca\.|unos"
    "|unas|aproximadamente|alrededor de|cerca de|environ|quelque|约|約|大概|およそ|ほぼ|~|≈",
}
HEDGES_AFTER = {
    "floor": r"以上|超|多|余|\+(?! ?\d)| or more",
    "ceiling": "以下|未満|近く|弱| or less",
    "near": "左右|前後|程度|ほど|くらい|ぐらい| or so| environ\\b",
}
