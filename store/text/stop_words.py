"""Words that say nothing about a subject.

The usual English and Hindi lists drop words such as "bill", "interest" and "घर", which are
subjects in a help desk, so those two, and Hindi in Latin letters, are the project's own.
"""

from collections.abc import Sequence
from functools import cache

import stopwordsiso

from store.text.folding import fold

_ENGLISH = """
a about above actually after again against ago all almost along already also although always am an
and another any anybody anymore anyone anything anyway are aren't around as at away be became because
become been before being below between both but by can can't cannot cant could couldn't dear did
didn't didnt do does doesn't doesnt doing don't done dont down during e.g each either else enough etc
even ever every everything few for from further get gets getting got gotten had hadn't has hasn't
have haven't having he he'd he'll hello her here hers herself hey hi him himself his how however i
i'd i'll i'm i've i.e if im in into is isn't it it'll its itself ive just kindly know let like many
may maybe me might mine more most much must my myself need needed needs neither never no nor not
nothing now of off often ok okay on once one only onto or other others otherwise our ours ourselves
out over own per perhaps please quite rather really regards said same say says seem seems several
shall she she'd she'll should shouldn't since so some somebody somehow someone something sometimes
somewhere still such tell than thank thanks that thats the their theirs them themselves then there
therefore these they they'd they'll they're they've this those though through thus to too toward
towards tried try trying under unless until up upon us very via want wanted wants was wasn't we we'd
we'll we're we've well were weren't what whatever whats when whenever where whether which while who
whom whose why will with within without won't wont would wouldn't yes yet you you'd you'll you're
you've your yours yourself
"""
_HINDI = """
अगर अधिक अन्य अपना अपनी अपने अब अभी आदि आप आपका आपकी आपके आपको आया आई आए इन इनका इनके इन्हें इस इसका इसकी इसके
इसमें इसलिए इससे इसी इसे उन उनका उनकी उनके उनको उन्हें उन्होंने उस उसका उसकी उसके उसने उसी उसे एक एवं ऐसा ऐसी ऐसे और
कई कब कभी कम कर करता करती करते करना करने करके करूँ करूं करें करो कहा कहाँ कहां का काफ़ी काफी कि किए किया किस किसी की कुछ
कृपया के केवल कैसे को कोई कौन क्या क्यों क्योंकि गई गए गया गयी चाहता चाहती चाहते चाहिए जब जबकि जहाँ जहां जा जाए जाएगा जाता
जाती जाते जाना जाने जिन जिन्हें जिस जिसका जिसके जिसमें जिससे जिसे जैसा जैसे जो ज़्यादा ज्यादा तक तथा तब तरह तुम तो तौर था थी थीं थे
दिए दिया दी दे दें देता देती देते देना देने दो दौरान द्वारा न नहीं ना ने पर पहले पास फिर बहुत बाद बार बारे बिना बीच भी मगर मत मुझे मुझसे
में मेरा मेरी मेरे मैं मैंने यदि यह यहाँ यहां यही या ये रह रहता रहती रहते रहा रही रहे रूप लगता लिए लिया लिये ले लेकिन व वजह वह वहाँ वहां
वाला वाली वाले वे वो सकता सकती सकते सब सबसे सभी साथ से हम हमने हमारा हमारी हमारे हमें हर हालाँकि हालांकि ही हुआ हुई हुए हूँ हूं है
ओर अक्सर लगभग प्रति हैं हो हों होगा होगी होता होती होते होना होने
"""
# Hindi in Latin letters, in its usual spellings. These are no words of English, and count in any text.
_HINGLISH = """
aa aap aapka aapke aapki aapko aapne aata aate aati aaya aaye aayi ab abhi agar aisa aise apka apke apki apko apna
apne apni aur baad baar bahot bahut bhai bhi bhot bilkul bohat bohot bohut chahiye dekho diya diye fir gaya gaye
gayi gya gyi hai hain hamara hamare hame hamesha hamko hoga hogi hona hone hoon hota hote hoti hua hui huye isme
iska iske iski isko isliye jab jaise jaldi jata jate jati jaye jayega jyada kab kabhi kafi kaha kahi kaisa kaise
kaun karein karen karenge karke karna karne karo karta karte karti karu karun kijiye kisi kitna kitne kiya koi kr
kre krke krna krne kro krta krte kuch kuchh kya kyo kyon kyu kyun kyunki lekin liya liye mein mera mere meri muje
mujhe nahee nahi nahii nahin nehi nhi phir pls plz raha rahe rahi rha rhe rhi sabhi sabse sakta sakte sakti sath
sir sirf tha thi toh tum unka unko uska uske usme wala wale wali woh yaar yah yaha yeh zyada
"""
# These are also English words, names or abbreviations, so they count only in a text that reads as Hindi.
_ONLY_IN_HINGLISH = """
ap bar bas de di dena do ek ha hae ham hay he hi ho hu hum ja ji jo ka kar kare ke ki ko le lo log ma
mai main maine mat me mene na nai ne ni par pe pr sab se si ta tab tak tere thee us vo wo ya ye
"""
HINGLISH = "hi-Latn"
_KOREAN = "하다 되다 있다 없다 같다 이다 아니다 싶다 않다 주다 대하다 위하다 그렇다 어떻다 때 후 경우 정도"
# Real words, which `store words` counts, but which name no subject.
VAGUE = frozenset(
    """able ask back come day due explain give go good happen help look lot make mean possible put see
    soon sure take thing think today understand use way wonder yesterday 보다 가다 오다 받다 나오다
    अलग इस्तेमाल कारण शामिल""".split()
)
_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_HINGLISH_WORDS = frozenset(_HINGLISH.split())
_SIGNS_OF_HINGLISH = _HINGLISH_WORDS - {"ab", "pls", "plz", "sir"}
_LATIN_SCRIPT = ("de", "es", "fr", "id", "it", "nl", "pl", "pt", "sv", "tr")
_OTHER_SCRIPTS = ("ar", "bn", "el", "he", "ja", "ru", "th", "uk", "zh")


@cache
def _universal() -> frozenset[str]:
    listed = (word for word in stopwordsiso.stopwords(_OTHER_SCRIPTS) if not word.isascii())
    return _ENGLISH_WORDS.union(
        fold(_HINDI).split(), _HINGLISH_WORDS, _KOREAN.split(), map(fold, listed)
    )


@cache
def _with_language(language: str) -> frozenset[str]:
    listed = _ONLY_IN_HINGLISH.split() if language == HINGLISH else stopwordsiso.stopwords(language)
    return _universal().union(listed)


@cache
def _of_any_language() -> frozenset[str]:
    return frozenset(stopwordsiso.stopwords(_LATIN_SCRIPT))


def latin_language(words: Sequence[str]) -> str | None:
    """The code of the language that these words read as, unless that is English or unclear."""
    distinct = set(words)
    english = len(distinct & _ENGLISH_WORDS)
    if len(distinct & _SIGNS_OF_HINGLISH) > english / 4:
        return HINGLISH
    if 4 * english >= len(distinct):
        return None
    candidates = {word for word in distinct - _universal() if len(word) > 1}
    if len(candidates & _of_any_language()) <= max(english, 1):
        return None
    hits, language = max((len(candidates & _with_language(code)), code) for code in _LATIN_SCRIPT)
    return language if hits > max(english, 1) else None


def stop_words_for(words: Sequence[str]) -> frozenset[str]:
    """German's "die" or French's "car" only counts in a text that reads as that language."""
    language = latin_language(words)
    return _with_language(language) if language else _universal()
