"""Entities from a list of ingredients or supplies: "2 cups of flour, sifted" is `flour`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from set_jax.data import plurals
from set_jax.data.readers.sentences import is_instruction

MAX_NAME_WORDS = 8  # Longer phrases are not looked for in the steps.

Key = tuple[str, ...]  # A phrase's words, singular and in lower case.


class _Use(NamedTuple):
    phrase: Key
    spelling: str
    is_qualified: bool  # By the word before, so that it may be another thing of the kind.


def _any_of(words: str) -> str:
    return "(?:" + "|".join(sorted(words.split(), key=len, reverse=True)) + ")"


_UNIT = _any_of(
    """c cups? t tsps? teaspoons? tbsps? tbs tbl tablespoons? oz ounces? fl fluid lbs? pounds?
    [mkµμun]?g (?:kilo|milli)?gram(?:me)?s? kilos? [mcdµμu]?l (?:milli|micro)?lit(?:er|re)s?
    [cmµμun]?m qts? quarts? pts? pints? gal gallons? inch(?:es)? x cans? tins? jars? bottles? bags?
    box(?:es)? packs? packages? packets? pkgs? containers? cartons? envelopes? sticks? cubes?
    cloves? heads? bunch(?:es)? sprigs? stalks? slices? pieces? pinch(?:es)? dash(?:es)? drops?
    splash(?:es)? handfuls? knobs? sheets? strips? scoops? rolls? pairs? units? coating drizzle"""
)
_SIZE = _any_of(
    """small medium large big thin thick heaped heaping level rounded scant generous sized
    (?:medium|large|small)-sized? extra-large"""
)
_PREPARATION = _any_of(
    """chopped minced diced sliced grated shredded crushed sifted melted softened beaten peeled
    cubed mashed pureed drained rinsed packed divided halved quartered fresh freshly finely thinly
    roughly coarsely lightly loosely firmly very ripe organic boneless skinless remaining
    optional"""
)
_NUMBER = r"[~≈]?(?:\d+(?:[.,/\u2044]\d+)?|\.\d+|[¼-¾⅐-⅞])"
_COUNT = _any_of(
    """a an one two three four five six seven eight nine ten twelve dozen half(?![\\s-]+(?:and|&))
    some few several couple about approx\\.? approximately"""
)
# A number that opens a name, as in 7-Up or 1,4-dioxane, is not an amount.
_AMOUNT = re.compile(
    rf"""(?: {_NUMBER} (?: -?{_UNIT}\b\.? | [%"] | (?![^\W\d¼-¾⅐-⅞]|-[^\W\d]|,?\d) )
           | {_COUNT}(?=\s) )
         \s* (?: (?:[-\u2013/+x\u00d7]|to\b|or\b|and\b|plus\b) \s* (?={_NUMBER}) )?""",
    re.IGNORECASE | re.VERBOSE,
)
_MEASURE = re.compile(
    rf"{_UNIT}\.?(?:\s*/\s*|\s+)(?:(?:or|plus|and)\s+(?={_NUMBER}))?|of\s+", re.IGNORECASE
)
_MEASURE_OF = re.compile(rf"{_UNIT}\s+of\s+", re.IGNORECASE)
_KIND = _any_of(
    r"""\w+-(?:fat|free|sodium|in|on) nonfat unsalted plain raw cold warm dried frozen red yellow
    green white"""
)
_QUALITY = re.compile(
    rf"(?:{_SIZE}|{_PREPARATION})(?:,?\s+(?:(?:or|and)\s+)?|$)|{_KIND},\s+(?:or\s+)?", re.IGNORECASE
)
_STRENGTH = re.compile(rf"{_NUMBER} ?(?:%|[mµμun]?M\b)")
_ONLY_UNIT = re.compile(rf"(?:{_UNIT}\.?)?", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_REMARK = re.compile(
    rf""",(?!(?:\d\d?|[a-z])['\u2032]?(?:,\w|-)) | [;:(!]  # Not as in N,N-dimethylformamide.
      | (?<=\w{{3}})\.(?:\s|$) | \s[-\u2013\u2014]\s | \s{_NUMBER}\s?{_UNIT}\b | \sx\s?\d
      | \s(?:for|to|as|such\sas|plus|at|if|from|in|on|with|cut|of\s(?:any|your|choice))\b(?!-)
      | (?:\s{_PREPARATION})+\s*$""",
    re.IGNORECASE | re.VERBOSE,
)
_VAGUE = re.compile(r"\b(?:any|anything|whatever)\b", re.IGNORECASE)
_ALTERNATIVES = re.compile(
    r"\s+(?:and/)?or\s+|\s+/\s+|(?<=[^\W\d]{3})/(?=[^\W\d]{3})", re.IGNORECASE
)
_AND = re.compile(r"\s+(?:and|&)\s+", re.IGNORECASE)
_LISTED = re.compile(rf",?{_AND.pattern}|,\s+", re.IGNORECASE)
_WORD = re.compile(r"\w+(?:['\u2019-]\w+)*|[,.;]")

# Last words that steps leave out: "garlic cloves" is "garlic", but "lemon juice" is not "lemon".
_FORMS = re.compile(
    _any_of(
        """clove breast thigh fillet rack roast cheese extract leave leaf flake chunk breadcrumb
        stalk sprig seed piece slice halve cube mix"""
    )
)
# Words that cannot stand for a longer name.
_NOT_A_NAME = re.compile(rf"{_UNIT}|{_SIZE}|\d+|\w\w?|the|and|mix|blend|rack|powder")
_NO_QUALIFIER = re.compile(
    _any_of(
        r"""\W \w+ed \d\w* the a an your some more any of in into on onto over to with and or
        until from each all remaining"""
    ),
    re.IGNORECASE,
)


def entities_of(ingredients: Sequence[str], steps: Sequence[str]) -> tuple[str, ...]:
    """An entity for each thing listed, with the shorter names that the steps call it by."""
    if not ingredients:
        return ()
    step_words = {word for step in steps for word in _key(step)}
    things: dict[Key, list[str]] = {}
    strengths: dict[Key, dict[str, list[str]]] = defaultdict(dict)
    for ingredient in ingredients:
        strength = _STRENGTH.search(ingredient[:500])
        for names in _things(ingredient, step_words):
            strengths[_key(names[0])].setdefault(strength[0] if strength else "", names)
    for kinds in strengths.values():  # 70% ethanol is not the 100% ethanol beside it.
        for prefix, (name, *others) in kinds.items():
            name = f"{prefix} {name}" if prefix and len(kinds.keys() - {""}) > 1 else name
            things.setdefault(_key(name), [name, *others])
    owners: dict[Key, set[Key]] = defaultdict(set)
    for thing, names in things.items():
        for name in names:
            for phrase in (*_short_forms(_key(name)), *map(_key, plurals.forms(name))):
                owners[phrase].add(thing)
    owners.update({thing: {thing} for thing in things})
    uses = list(_uses(steps, owners))
    used = {use.phrase for use in uses}
    plain = {use.phrase for use in uses if not use.is_qualified}
    aliases: dict[Key, dict[Key, str]] = {thing: {} for thing in things}
    for phrase, words, _ in uses:
        thing, *rivals = owners[phrase]
        if phrase == thing:
            is_alias = things[thing][0].lower() not in words.lower()  # "potato" for "potatoes"
        else:  # "oil" is neither of two oils, nor "tire" the spare tire beside a flat tire.
            is_alias = not rivals and (thing not in used or phrase in plain)
        if is_alias:
            aliases[thing].setdefault(phrase, words)
    return tuple("; ".join([things[thing][0], *own.values()]) for thing, own in aliases.items())


def starts_with_amount(text: str) -> bool:
    return bool(re.match(_NUMBER, text) and _AMOUNT.match(text))


def is_only_amount(text: str) -> bool:
    return starts_with_amount(text) and bool(_ONLY_UNIT.fullmatch(_without_amount(text)))


def _things(ingredient: str, step_words: Collection[str]) -> Iterator[list[str]]:
    """The names of each thing in one line: "salt and pepper" is two, "oil or butter" one."""
    line = " ".join(ingredient[:500].split())  # A name comes early; the rest is remarks.
    if line.endswith(":") or line.startswith("#"):
        return
    text = " ".join(_ASIDE.sub(" ", _ASIDE.sub(" ", line)).split())
    text = re.sub(r"^(?:optional|garnish|for [^:]*):\s*", "", text, flags=re.IGNORECASE)
    # In "a pinch of (salt or pepper)", the brackets hold the name.
    name = _name(text) or _name(re.sub(r"[()]", "", line) if text else "")
    if _VAGUE.search(name):
        return
    # After a space, a part that is only a remark, such as "to taste", has no name.
    listed = [own for each in _LISTED.split(text) if (own := _name(f" {each}"))]
    is_used = [0 < len(key) < 3 and key[-1] in step_words for key in map(_key, listed)]
    if len(listed) > 2 and all(is_used) and not starts_with_amount(text):  # Salt, pepper, paprika
        yield from ([each] for each in listed)
        return
    parts = _AND.split(name)
    is_pair = len(set(map(str.lower, parts))) == 2 and not starts_with_amount(text)
    for part in parts if is_pair else [name]:
        first, *others = _ALTERNATIVES.split(part)
        is_adjective = others and " " in others[0] and " " not in first and first[-1:] != "s"
        if is_adjective and plurals.singular(first) not in step_words:  # "heavy or whipping cream"
            first = ""
        names = [each for each in map(_name, [first, *others]) if _key(each)]
        if names:
            yield names


def _name(text: str) -> str:
    name = _REMARK.split(_without_amount(text), maxsplit=1)[0].strip(" .*")
    name = name.removesuffix(" or").removesuffix(" and")
    return "" if name.lower() == "of" else name


def _without_amount(text: str) -> str:
    """A unit is one only after an amount or before "of": "cloves" alone is a spice."""
    has_amount = False
    while True:
        if match := _AMOUNT.match(text) or _MEASURE_OF.match(text):
            has_amount = True
        elif not (match := _QUALITY.match(text) or (_MEASURE.match(text) if has_amount else None)):
            return text
        text = text[match.end() :]


def _key(phrase: str) -> Key:
    return tuple(map(plurals.singular, _WORD.findall(phrase)))


def _short_forms(name: Key) -> Iterator[Key]:
    bases = [name, name[:-1]] if _FORMS.fullmatch(name[-1]) else [name]
    yield name
    for base in bases:
        for start in range(len(base)):
            if start < len(base) - 1 or not _NOT_A_NAME.fullmatch(base[start]):
                yield base[start:]


def _uses(steps: Sequence[str], phrases: Collection[Key]) -> Iterator[_Use]:
    """Each longest match: "brown sugar" is no use of "sugar"."""
    openings = {phrase[0] for phrase in phrases}
    for step in steps:
        words, keys, taken = list(_WORD.finditer(step)), _key(step), 0
        for start in (index for index, key in enumerate(keys) if key in openings):
            ends = range(min(start + MAX_NAME_WORDS, len(keys)), start, -1)
            if start >= taken and (end := next((e for e in ends if keys[start:e] in phrases), 0)):
                taken, before = end, words[start - 1][0] if start else "."
                is_seasoning = keys[start] == "pepper" and "salt" in keys[max(start - 2, 0) : start]
                is_plain = _NO_QUALIFIER.fullmatch(before) or is_instruction(before)
                spelling = step[words[start].start() : words[end - 1].end()]
                yield _Use(keys[start:end], spelling, is_seasoning or not is_plain)
