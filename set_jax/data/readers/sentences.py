"""Running prose as sentences."""

import re

import sentencex

# Verbs that open an instruction, and seldom a title or the name of an ingredient.
_VERBS = """add allow apply arrange bake beat blend boil bring centrifuge check chill chop combine
    cook cool cover cut dice dilute discard dissolve drain drop elute fill fold fry grate grease
    heat incubate insert knead leave let lift mash measure melt mix open peel place pour preheat
    press put refrigerate remove repeat resuspend rinse season serve set shake sift simmer slice
    soak spin spread sprinkle stir strain take thaw toss transfer turn use vortex wait wash whisk"""
_VERB = "|".join(_VERBS.split())
_INSTRUCTION = re.compile(rf"(?:{_VERB})(?![\w-])", re.IGNORECASE)
# Verbs that also open titles and names, as in "Roast beef".
_ALSO_NOUNS = "aliquot dry freeze label pipette roast store"
# Any other word before "the" is a verb too, unless it is one of these.
_NO_VERBS = r"""\w+(?:ing|ly|[^s]s) about above after again all also although and are at because
    before behind below between both but by even for from half hence here hope how if in inside into
    just like meanwhile near next not now of often on once or over since so then there though to
    today under unless unlike until upon were what when where which while why with within without"""
_ORDER = re.compile(
    rf"""(?:^|,\ |\bthen\ ) (?:{_VERB}) (?![\w-])
       | ^ (?:{"|".join(_ALSO_NOUNS.split())}) \ \w+ \ \w
       | ^ (?!(?:{"|".join(_NO_VERBS.split())})\ ) [a-z]+ \ the\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"""[.!?\u2026\u3002]["'\u201d\u2019)\]]{0,3}$""")
_ASIDE = re.compile(r"[.!?]\s+\([^()]*\)\s+(?=[A-Z])")

# The splitter knows general English. These are hidden from it, as they would mislead it here.
_MISLEADING = re.compile(
    rf"""
        (?<=\d)"                                                    # 9" pan
      | \b(?i:tsps?|tbsps?|tbs|oz|lbs?|pkgs?|qts?|pts?|gal|approx)  # 2 Tbsp. Butter
        \.(?!\s+(?=[A-Z])(?i:{_VERB})\b)
      | [\ud800-\udfff]                                             # Half of a character
      | (?:(?<=[\d°])|(?<=[\d°]\ )|(?<=degrees\ ))                  # 350 °F. Wash
        (?:[CFLghs]|mins?|secs?|hrs?|mm|cm|in)(?=\.\s+[A-Z][a-z])
    """,
    re.VERBOSE,
)


def split_sentences(text: str) -> list[str]:
    masked = _MISLEADING.sub(lambda match: "0" * len(match[0]), text)
    starts, position = [], 0
    for piece in filter(None, map(str.strip, sentencex.segment("en", masked))):
        starts.append(masked.index(piece, position))
        position = starts[-1] + len(piece)
    # An aside, or a piece with no word in it, stays with the sentence before.
    cuts = [start for start in starts[1:] if text[start] not in "([.!?)"]
    cuts = sorted({*cuts, *(aside.end() for aside in _ASIDE.finditer(masked))})
    pieces = (text[start:end].strip() for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return [piece for piece in pieces if piece]


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-4:]))


def gives_order(text: str) -> bool:
    """Whether its first sentence is an instruction, perhaps after a phrase: "In a bowl, mix"."""
    return bool(_ORDER.search(text.partition(". ")[0]))


def is_instruction(text: str) -> bool:
    return bool(_INSTRUCTION.match(text))
