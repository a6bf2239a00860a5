"""The phrases of conversation in each measured language, as regular expressions that match a whole clause."""

from typing import NamedTuple


class Phrases(NamedTuple):
    """One language's patterns. They ignore case, and have no capturing groups."""

    breaks: str  # words that begin another clause
    fillers: str  # words that may open a clause, and say nothing
    asides: str  # conditions, purposes and indirect questions, which state nothing beside a refusal or a courtesy
    refusals: str  # what the writer or the sources cannot tell
    courtesies: str  # greetings, thanks, apologies, offers and hand-offs


_FINITE = r"(?:is|are|was|were|has|have|had|will|can|cannot|must|may|should|does|do|costs?|takes?|lasts?|requires?)"
_MATERIAL = (
    r"(?:passages?|sources?|documents?|documentation|context|information|texts?|articles?|data|materials?|excerpts?"
    r"|results|records|files|knowledge base)"
)
_AT_HAND = r"(?:(?:i|we|you)(?:'ve| have)? \w+(?: access to| to| me| here)?|provided|given|available(?: to me)?|here)"
_STAFF = (
    r"(?:colleagues?|team|agents?|specialists?|support|service|representatives?|someone|somebody|department|staff|human"
    r"|experts?|advis[eo]rs?|managers?|supervisor|desk|hr|doctor|pharmacist|lawyer|attorney|professional|provider)"
)
_MORE = (
    r"(?: (?:for|to|with|about|on|regarding) (?:\w+ ){0,4}(?:help|assistance|details|information|advice|this|that|it))?"
)
_I = r"(?:i|we)(?:'(?:m|re|ll|ve|d))?(?: (?:am|are|was|will|would|have|had|be|been|just|now|already|also|only|\w+ly))*"
_ENGLISH = Phrases(
    breaks=rf"\b(?:but|because|since|although|though|however|while|whereas|so(?! much| far)|which(?= {_FINITE}| \w+s\b)"
    rf"|who(?= will|'ll| can| is| are)|as(?= (?:it|they|the \w+(?: \w+)?|\w+s) {_FINITE}\b)"
    rf"|and(?= (?:i|we|they|you|it|she|he)\b|(?: \S+){{0,4}} {_FINITE}\b)"
    rf"|that(?= (?:the|an?|your|our|all|we|you|they|there)\b|(?: \S+){{1,4}} {_FINITE}\b)(?! (?:in|from|if)\b))\b",
    fillers=r"unfortunately|regrettably|sadly|honestly|actually|therefore|otherwise|also|and|then|again|well|please"
    r"|note|currently|at (?:the moment|this time)|in the meantime|meanwhile|alternatively|i'm afraid|i am afraid",
    asides=rf"(?:if|should) (?:you|there|that|this|it|anything|needed|necessary)\b\D*|as an ai\b\D*"
    rf"|(?:based on|from|according to|in|with|after \w+ing) (?:the|these|what) (?:\w+ ){{0,2}}{_MATERIAL}(?: {_AT_HAND})?"
    rf"|for (?:\w+ ){{0,3}}(?:help|assistance|details|information|advice|answer|this|that)|to be (?:sure|safe|honest)"
    rf"|{_I} (?:checked|looked|searched|reviewed)(?: through| in| at)?(?: the (?:\w+ )?{_MATERIAL})?",
    refusals=rf"(?:{_I} )?(?:(?:do not|don't|cannot|can't|could not|couldn't|did not|didn't|won't be able to|unable to"
    r"|not able to|wasn't able to|not in a position to)(?: \w+ly| seem to)? "
    r"(?:know|find|locate|answer|say|tell|determine|see|help|assist|confirm|verify|advise|comment|access|speculate"
    r"|(?:have|provide|give|offer|share)(?: \w+){0,4} (?:information|details?|data|answer|advice|access|context"
    r"|figures?|that|this|it))\b.*)"
    rf"|{_I} (?:not sure|not certain|unsure|not aware|(?:found |see )?no (?:\w+ )?(?:idea|information|details|way|mention)"
    r"|found nothing)\b.*"
    r"|(?:there(?: is|'s| are| was)(?: no|n't any| not enough|n't enough| insufficient)|no) (?:\w+ )?"
    r"(?:information|mention|details)\b(?! (?:is|are|will be) (?!available|given|provided)).*"
    r"|there(?: is|'s) nothing (?:in|about)\b.*"
    rf"|(?:the|these|my|our|your) (?:\w+ ){{0,2}}{_MATERIAL}(?: {_AT_HAND})? (?:(?:do not|don't|does not|doesn't|did not)"
    r"(?: \w+ly| seem to| appear to)? (?:say|mention|provide|contain|specify|include|answer|state|cover|address|list"
    r"|give|indicate|discuss|explain|have)|(?:contains?|gives?|provides?|makes?|says?) no(?:thing)?|(?:is|are) silent)\b.*"
    rf"|(?:none of|nothing in) the (?:\w+ )?{_MATERIAL}(?: {_AT_HAND})? (?:say|mention|cover|address|contain|answer).*"
    rf"|.{{1,80}}(?: not|n't) (?:\w+ly )?(?:mentioned|specified|covered|stated|addressed|provided|available|included"
    rf"|found|listed) (?:in|by) (?:the|these|my|any of the) (?:\w+ ){{0,2}}{_MATERIAL}(?: {_AT_HAND})?"
    r"|(?:that|this)(?: question)?(?:'s| is| falls) (?:outside|beyond) (?:what i|my|the scope of (?:what i|my))\b.*",
    courtesies=r"(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening))(?: \w+){0,2}"
    r"|sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|good luck|enjoy|cheers|(?:best|kind) regards|no problem"
    r"|you(?:'re| are) welcome|(?:that(?:'s| is) an? |what an? )?(?:great|good|excellent|interesting) question"
    rf"|(?:many )?(?:thanks|thank you)(?: (?:for|so|very|again)\b.*)?|have a \w+ (?:day|evening|weekend)"
    rf"|(?:{_I} )?(?:(?:so |very )?sorry|apologi[sz]e|(?:my |our )?(?:sincere )?apologies)"
    r"(?: (?:for|about) (?:\w+ ){0,3}(?:inconvenience|confusion|trouble|delay|wait|mistake|error|frustration|mix-up"
    r"|misunderstanding|that|this)(?: (?:this|that|it)(?: \w+){0,2} caused?(?: you)?| caused)?| to hear(?: that| about .*)?)?"
    rf"|{_I} (?:understand|appreciate) (?:your|how)\b.*"
    rf"|(?:{_I} )?(?:more than )?(?:happy|glad|here) to (?:help|assist|look|check|answer|explain|clarify|go)\b.*"
    r"|(?:i )?hope (?:this|that|it|these)(?: \w+)? (?:helps?|answers?|clarifies|clears|(?:is|was) (?:helpful|useful))"
    r"(?: [\w']+){0,4}"
    r"|(?:just )?(?:let (?:me|us) know|tell me|(?:feel free|(?:don't|do not) hesitate) to (?:ask|reach|contact|get|let))\b.*"
    r"|just (?:ask|say)\b.*|(?:one|just a) moment(?: please)?|(?:hold on|stay on the line|bear with me)"
    r"|here(?:'s| is| are) (?:a|the|my|some) (?:\w+ )?(?:summary|answer|overview|steps)\b.*"
    rf"|(?:{_I}(?: can| could| going to)?|let me) (?:gone ahead and )?(?:help|assist|check|look|search|try|find out|ask"
    r"|explain|walk|summari[sz]e|pass|forward|escalat|transfer|connect|hand|refer|rout|flag|put you|get back|follow up"
    r"|(?:open|creat|rais|log)\w* a (?:\w+ )?(?:ticket|case|request))\w*\b(?!.*\b(?:within|tomorrow|today|free)\b).*"
    rf"|(?:your|this|the) (?:\w+ )?(?:question|request|case|ticket|query|enquiry|inquiry) (?:has been|was|will be|is being)"
    rf" (?:passed|forwarded|escalated|sent|handed)(?: \w+){{0,5}} {_STAFF}"
    rf"|(?:(?:they|he|she|we|(?:[\w']+ ){{0,5}}{_STAFF})(?: will|'ll| can| should)|will|'ll|can) (?:be in touch"
    r"|get (?:back|in touch)|contact|follow up|reach out|reply|respond|take over|take it from here|be with|help|assist"
    r"|look into|be able to help)(?: (?:to|with|you|it|this|that|further|shortly|soon|directly|as soon as possible))*"
    r"|(?:(?:you (?:can|could|may|might)(?: want to| wish to)?|i(?:'d| would)? (?:recommend|suggest)) )?"
    rf"(?:contact|ask|consult|(?:reach|reaching) out to|(?:check|speak|talk)(?:ing)? (?:with|to)|get in touch with)(?:ing)?"
    rf"(?: [\w']+){{0,3}} (?:{_STAFF}|us)(?: directly)?{_MORE}",
)

_QUELLEN = r"(?:quellen?|unterlagen|dokument\w*|kontext|text\w*|informationen|auszüge\w*)"
_STELLE = r"\w*(?:kolleg|team|mitarbeit|support|service|dienst|abteilung|berater|arzt|ärzt|apothek|fach|experte)\w*"
_GERMAN = Phrases(
    breaks=r"\b(?:aber|weil|denn|dass|sondern|und(?= (?:ich|wir|sie|es|der|die|das)\b))\b",
    fillers=r"leider|bitte|gerne?|jedoch|allerdings|daher|deshalb|ansonsten|dazu|hierzu|darüber|dabei",
    asides=r"(?:ob|wie|wann|was|welche\w*|wo|wer)\b.*|(?:wenn|falls|sofern|sollten) (?:sie|du|es|noch)\b\D*"
    r"|um (?:\w+ ){1,5}zu (?:beantworten|helfen)|damit (?:ich|wir|ihnen)\b\D*",
    refusals=r"(?:.* )?(?:weiß ich|ich weiß|bin (?:ich )?mir)\b.* ?\bnicht(?: genau| sicher)?"
    r"|(?:.* )?(?:ich|wir)\b.* nichts? (?:\w+ )?(?:sagen|beantworten|\w*helfen|finden|gefunden|bestätigen|beurteilen)"
    r"|(?:.* )?(?:finde|sehe) ich\b.* nichts?\b.*"
    rf"|(?=.*\b(?:ich|mir|uns|wir|{_QUELLEN})\b).*\b(?:keine\w*|nicht genug|nicht genügend) (?:\w+ )?"
    r"(?:information|angabe|auskunft|antwort|hinweis|details|zugriff).*"
    rf"|(?=.*\b{_QUELLEN}\b).*\b(?:nichts\b.*|nicht (?:\w+ )?(?:hervor|erwähnt|genannt|enthalten|angegeben|entnehmen))",
    courtesies=r"(?:hallo|guten (?:tag|morgen|abend))(?: \w+){0,2}|gerne?|natürlich|gern geschehen|gute frage"
    r"|(?:(?:vielen|herzlichen) )?danke?(?: für .*)?|(?:mit )?(?:freundlichen|viele) grüßen?"
    r"|(?:(?:es|das) )?tut (?:mir|uns) (?:\w+ )?leid|entschuldigung|ich bitte um (?:entschuldigung|verständnis)"
    r"|(?:entschuldigen sie|(?:ich|wir) entschuldigen? (?:mich|uns))(?: bitte)?(?: für)?(?: die \w+)?"
    r"|ich hoffe|(?:das|dies) hilft(?: \w+){0,2}|ich konnte (?:\w+ )?\w*helfen"
    r"|(?:lassen sie|lass) (?:es )?(?:mich|uns)(?: \w+)? wissen|(?:sagen|geben) sie(?: \w+){0,2} bescheid"
    r"|(?:melden|wenden) sie sich(?: (?:bitte|gerne?|jederzeit|einfach|dazu|direkt))*"
    rf"(?: (?:an|bei) (?:\w+ ){{0,2}}(?:{_STELLE}|mich|mir|uns))?"
    r"|(?:.* )?(?:ich|wir)\b.*\b(?:\w*helfen?|weitergeleitet|weitergegeben|weiterleiten|übergeben|verbinden?|nachfragen"
    r"|nachsehen|zur verfügung)\b(?: \w+){0,5}|(?:helfe|verbinde) ich(?: \w+){0,6}|ich (?:leite|gebe) .* weiter"
    rf"|(?:(?:\w+ ){{1,2}}{_STELLE}|jemand|der|die|er|sie|wir) (?:wird |werden |meldet |melden )?(?:sich|uns)"
    r"(?: (?:in kürze|bald|zeitnah|bei ihnen|mit ihnen|darum|melden|kümmern|kümmert|meldet|wird|in verbindung|setzen))+",
)

_FUENTES = r"(?:fuentes?|documentos?|documentación|contexto|textos?|pasajes?|información)"
_EQUIPO = r"(?:colega|compañer[oa]|equipo|agente|especialista|soporte|servicio|departamento|asesor|médico|persona)"
_SPANISH = Phrases(
    breaks=r"\b(?:pero|porque|aunque|ya que|puesto que|sin embargo|quien|que(?= (?:el|la|los|las|su|tu|se|le|te)\b)"
    r"|y(?= (?:el|la|los|las|le|te|se|su)\b))\b",
    fillers=r"lamentablemente|desafortunadamente|por desgracia|por favor|por ahora|de momento|me temo que|con gusto",
    asides=r"si (?:lo |así lo )?(?:tiene|necesita|desea|quiere|prefiere|hay|le|te)\D*"
    rf"|(?:según|con|en) (?:la|las|los|el) {_FUENTES}(?: \w+)?|para más \w+",
    refusals=r"no (?:l[oe] |te )?(?:sé|estoy segur[oa]|encuentro|encontré|he encontrado|veo"
    r"|(?:puedo|pude|he podido) (?:\w+ )?(?:respond|ayud|confirm|encontr|dec|contest|determin|verific)\w+"
    r"|(?:tengo|dispongo de|cuento con|hay|puedo \w+) (?:\w+ )?(?:información|datos|detalles|acceso|respuesta))\b.*"
    rf"|(?:l[aeo]s?|el) {_FUENTES}(?: \w+){{0,3}} no (?:lo )?(?:menciona|indica|especifica|contiene|incluye|dice|aclara).*"
    rf"|.*\bno (?:aparece|figura|consta|se \w+|está \w+) en (?:l[ao]s?|el) {_FUENTES}(?: \w+)?",
    courtesies=r"(?:hola|buen[oa]s (?:días|tardes))(?: \w+)?|claro|por supuesto|de nada|buena pregunta|un saludo"
    r"|(?:muchas )?gracias(?: por .*)?|lo (?:siento|lamento|sentimos)(?: mucho)?"
    r"|(?:(?:le |te )?pido disculpas|disculp[ae]|perd[oó]n[ae]?|lament(?:o|amos))(?: por)?(?: (?:las?|el|los) \w+)?"
    r"|espero (?:que esto|haber)\b.*|no dudes? en (?:pregunt|contact|escrib|consult|dec|ponerse)\w*.*"
    r"|(?:avís|díga|dí|hága|ház)\w*me\w*\b.*|(?:estoy|quedo) (?:aquí para ayudar\w*|a [st]u disposición).*"
    r"|(?:(?:ya|le|te|lo|la) )*(?:(?:he|hemos|voy a|puedo) (?:pasa|traslada|deriva|envia|reenvia|transferi|remiti|escala"
    r"|ayuda|busca|consulta|pone|revisa|comunica)\w+|paso|transfiero|pongo en contacto|ayudo)\b.*"
    rf"|(?:(?:un|una|nuestro|el) {_EQUIPO}(?: de \w+)? )?(?:se pondrán? en contacto|(?:le|te) (?:responder|contactar"
    r"|atender|ayudar)án?)(?: (?:con usted|contigo|en breve|pronto|lo antes posible))*"
    rf"|(?:(?:le|te) (?:recomiendo|sugiero) )?(?:contact|consult|p[oó]n\w+ en contacto)\w*(?: \w+){{0,2}} {_EQUIPO}"
    r"(?: (?:de|al) \w+){0,2}(?: para más \w+)?",
)

_SOURCES = r"(?:sources?|documents?|documentation|contexte|textes?|passages?|extraits?|informations)"
_EQUIPE = r"(?:collègue|équipe|agent|spécialiste|support|service|conseill[eè]re?|assistance|médecin|pharmacien)"
_FRENCH = Phrases(
    breaks=r"\b(?:mais|car|parce que|puisque|cependant|toutefois|qui|que(?= (?:le|la|les|votre|vos)\b| l')"
    r"|et(?= (?:le|la|les|il|elle|vous|nous|je|votre)\b))\b",
    fillers=r"malheureusement|hélas|pour le moment|pour l'instant|sinon|s'il vous plaît",
    asides=r"si (?:vous|tu|besoin|nécessaire|cela)\b\D*|pour (?:plus d\D*|toute \D*)"
    rf"|(?:d'après|selon|dans|avec) (?:les?|la) {_SOURCES}(?: \w+)?",
    refusals=r"je (?:ne |n')(?:le |l')?(?:sais|trouve|vois|suis pas (?:sûre?|certaine?)|ai (?:pas|rien) trouvé"
    r"|ai trouvé aucune?|(?:peux|ai|suis) (?:\w+ )?pas (?:pu |en mesure d[e'] ?)?(?:vous |te |le |y )?"
    r"(?:répondre|aider|confirmer|trouver|dire|vérifier|renseigner)"
    r"|(?:ai|dispose) (?:\w+ )?(?:pas|aucune)[\w' ]{0,25}(?:informations?|données|détails|accès|réponse))\b.*"
    rf"|(?:les?|la|ces) {_SOURCES}(?: \w+){{0,3}} (?:ne |n')(?:le |en )?(?:mentionn|précis|indiqu|cont|di|parl|abord).*"
    rf"|.*\b(?:ne figure|n'apparaît|n'est) pas (?:\w+ )?dans (?:les?|la) {_SOURCES}(?: \w+){{0,3}}",
    courtesies=r"(?:bonjour|bonsoir)(?: \w+)?|bien sûr|avec plaisir|de rien|bonne (?:question|journée)|cordialement"
    r"|(?:merci|je vous remercie)(?: beaucoup)?(?: (?:pour|de) .*)?"
    r"|(?:(?:je suis |nous sommes )?(?:\w+ment )?(?:désolé|navré)e?s?|(?:toutes )?(?:mes|nos) excuses|veuillez [mn]\w*'? ?excuser"
    r"|je m'excuse)(?: (?:pour|de) (?:la|le|ce|cette) \w+(?: occasionnée?)?)?"
    r"|j'espère (?:que cela|vous avoir|avoir)\b.*|n'hésite[sz]? pas(?: à (?:me|nous|poser|demander|revenir|m')\b.*)?"
    r"|(?:dites|faites)-(?:le-)?moi\b.*|je (?:reste|suis) (?:à votre disposition|là pour vous aider).*"
    r"|(?:j'ai|nous avons|je(?: vais| peux| viens de)?) (?:vous |la |le )?(?:transm|transf[eé]r|aider|chercher|vérifier"
    r"|met\w+ en (?:relation|contact)|redirig|orient).*"
    rf"|(?:(?:une?|notre) {_EQUIPE}(?: \w+)? |il |elle )?(?:vous (?:re)?(?:contacter|répondr|aider)a|reviendra vers vous"
    r"|prendra (?:le relais|contact avec vous))(?: (?:rapidement|bientôt|sous peu|prochainement|dès que possible))?"
    rf"|(?:veuillez |je vous (?:invite à|conseille de|recommande de) )?(?:contacte|consulte)[rz] (?:\w+ |l'){_EQUIPE}"
    r"(?: \w+)?(?: pour plus d\D*)?",
)

_ZILIAO = r"(?:资料|文档|文件|来源|材料|上下文|信息|内容|文本)"
_CHINESE = Phrases(
    breaks=r"但是?|不过|因为|而且|所以",
    fillers=r"很遗憾|遗憾的是|目前|暂时|另外",
    asides=rf"(?:如果|如|若)[您你有需还]\D*|(?:根据|在|从).{{0,8}}{_ZILIAO}(?:中|来看)?|关于\D{{1,20}}",
    refusals=r"(?:.{0,12}我们?.{0,12})?(?:不知道|不清楚|不太?确定|(?:无法|不能|没能|未能).{0,8}(?:回答|确认|确定|找到|解答|查到|判断|帮))"
    rf".*|(?:.{{0,12}}我们?.{{0,12}})?(?:没有?|未|无法提供)(?:找到|查到)?.{{0,24}}(?:信息|答案|资料)|.{{0,12}}我.{{0,12}}(?:没有?|未|找不)[找查]?到.*"
    rf"|.{{0,12}}{_ZILIAO}[中里]?[并均都]?(?:没有|未)(?:明确)?(?:提[到及供]|说明|包含|涉及|关于|相关|记载|找到).*",
    courtesies=r"[您你]好|好的|当然|不客气|(?:非常|十分)?(?:谢谢|感谢).{0,12}|[很真]?(?:非常|十分)?(?:抱歉|对不起|不好意思)"
    r"|.{0,8}(?:不便|困扰).{0,4}(?:抱歉|歉意|谅解)?|.{0,2}深表歉意|敬?请谅解|请稍[等候]|希望.{0,12}帮.{0,4}|祝您.{2,6}"
    r"|(?:请|欢迎)?随时.{0,8}|请告诉我.*|我.{0,6}(?:乐意|可以[帮为]您).*|我们?.{0,16}(?:转[交给接达发]|反馈给|提交给).*"
    r"|.{0,8}(?:尽快|稍后)会?(?:与您|和您|给您|为您)?(?:取得)?(?:联系|回复|处理)您?"
    r"|(?:请|建议)您?(?:直接)?(?:联系|咨询).{0,8}(?:客服|团队|部门|医生|人员|人士|我们)(?:.{0,6}(?:帮助|信息|详情))?",
)

_SHIRYO = r"(?:資料|文書|情報|ドキュメント|ソース|文脈)"
_JAPANESE = Phrases(
    breaks=r"(?<=[すんた])(?:が|ので|けど|けれど)|しかし|ただし",
    fillers=r"残念ながら|あいにく|恐れ入ります|現時点では|現在|また|なお|どうぞ",
    asides=rf"\D*(?:たら|れば|場合は|ついては|つきましては|関しては)|.{{0,12}}{_SHIRYO}(?:に|で|から)は?",
    refusals=r".*(?:[わ分]かり(?:ません|かねます)|お?答え(?:でき|られ|することができ|いたし|し)(?:ません|かねます)|存じません"
    r"|(?:見つかり|見当たり|見つけられ)ません|確認できません|(?:記載|言及|明記)(?:されて(?:い|おり)|[がは](?:あり|ござい))ません"
    r"|情報[がはを](?:あり|ござい|持ち合わせて(?:い|おり)|含まれて(?:い|おり))ません)(?:でした)?",
    courtesies=r"こんにちは|もちろんです|かしこまりました|承知(?:いた)?しました|.{0,16}ありがとうございま(?:す|した)|すみません"
    r"|.{0,12}(?:おかけし|できず|立てず)て?|.{0,16}申し訳(?:ありません|ございません)(?:でした)?|.{0,8}お詫び.{0,8}"
    r"|.{0,12}幸いです|少々お待ちください|.{0,16}お気軽に.{0,12}|.{0,16}(?:お知らせ|お申し付け)ください|.{0,16}お(?:手伝い|調べ).{0,8}ます"
    r"|.{0,24}(?:引き継ぎ|転送|おつなぎ|お繋ぎ|お伝え|エスカレーション)(?:いた)?し?ま(?:す|した)|.{0,16}ご連絡(?:いた)?します"
    r"|.{0,12}(?:担当者?|窓口|サポート|部署?|医師|チーム|センター)(?:に|まで|へ)(?:直接)?(?:お問い合わせ|ご連絡|ご相談|ご確認)ください",
)

LANGUAGES = (_ENGLISH, _GERMAN, _SPANISH, _FRENCH, _CHINESE, _JAPANESE)
