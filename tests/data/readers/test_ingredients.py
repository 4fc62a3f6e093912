import pytest

from set_jax.data.readers.ingredients import entities_of


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("2 cups of flour, sifted", ["flour"]),
        ("1 ½ lbs boneless, skinless chicken thighs", ["chicken thighs"]),
        ("3½ C. sifted flour", ["flour"]),
        ("2 and 1/4 teaspoons yeast", ["yeast"]),
        ("500g or 1lb of beef", ["beef"]),
        ("2-3 large eggs (or 4 small)", ["eggs"]),
        ("1 (15 oz) can diced tomatoes", ["tomatoes"]),
        ("1 15-oz can beans", ["beans"]),
        ("A pinch of salt", ["salt"]),
        ("Two medium sized onions", ["onions"]),
        ("4 cloves garlic", ["garlic"]),
        ("4 cloves", ["cloves"]),
        ("1 tsp cream of tartar", ["cream of tartar"]),
        ("1 cup half and half", ["half and half"]),
        ("Salt and pepper to taste", ["Salt", "pepper"]),
        ("oil for frying", ["oil"]),
        ("Flour: 200 g", ["Flour"]),
        ("Flour 200 g", ["Flour"]),
        ("50 µl 2-propanol", ["2-propanol"]),
        ("10 mM Tris-HCl, pH 8.0", ["Tris-HCl"]),
        ("1,4-dioxane", ["1,4-dioxane"]),
        ("5 g 2,4,6-trichlorophenol, dry", ["2,4,6-trichlorophenol"]),
        ("N,N-dimethylformamide", ["N,N-dimethylformamide"]),
        ("1 cup flour,sifted", ["flour"]),
        ("1 cup low-fat, plain yogurt", ["plain yogurt"]),
        ("2 red, yellow, or orange peppers", ["orange peppers"]),
        ("1 can 7-Up", ["7-Up"]),
        ("½ cup Žatec {hops}", ["Žatec {hops}"]),
        ("2 cups heavy or whipping cream", ["whipping cream"]),
        ("butter; unsalted", ["butter"]),
        ("For the sauce:", []),
        ("## Topping", []),
        ("Any herbs that you like", []),
    ],
)
def test_a_line_gives_its_name_without_the_amount(line, names):
    assert list(entities_of([line], ["Wait."])) == names


@pytest.mark.parametrize(
    ("lines", "step", "entities"),
    [
        (["2 cups all-purpose flour"], "Sift the flour.", ["all-purpose flour; flour"]),
        (["all-purpose flour"], "Sift the all-purpose flour.", ["all-purpose flour"]),
        (["2 chicken breasts"], "Dice the chicken.", ["chicken breasts; chicken"]),
        (
            ["lemon juice", "chicken stock"],
            "Add lemon and chicken.",
            ["lemon juice", "chicken stock"],
        ),
        (["3 potatoes", "1 onion"], "Add potato and onions.", ["potatoes; potato", "onion"]),
        (["2 loaves", "cheese"], "Choose a loaf.", ["loaves; loaf", "cheese"]),
        (
            ["growth medium", "6 mice"],
            "Warm the growth media. Weigh each mouse.",
            ["growth medium; growth media", "mice; mouse"],
        ),
        (["4 peach halves"], "Cut the cake in half.", ["peach halves"]),
        (["olive oil", "sesame oil"], "Heat the oil.", ["olive oil", "sesame oil"]),
        (["sugar", "brown sugar"], "Add the sugar.", ["sugar", "brown sugar"]),
        (["spare tire"], "Swap the flat tire for the spare tire.", ["spare tire"]),
        (["1 onion or shallot"], "Dice the shallot.", ["onion; shallot"]),
        (["2 eggs", "1 Egg"], "Beat the eggs.", ["eggs"]),
    ],
)
def test_a_shorter_name_in_the_steps_is_an_alias(lines, step, entities):
    assert list(entities_of(lines, [step])) == entities


def test_strengths_of_one_reagent_are_entities_apart():
    listed = ["70% ethanol", "1 ml 100% ethanol", "5 M NaCl"]
    steps = ["Add NaCl and 100% ethanol.", "Wash in 70% ethanol.", "Let the ethanol dry."]
    assert entities_of(listed, steps) == ("70% ethanol", "100% ethanol", "NaCl")
    assert entities_of(["1 cup 2% milk", "milk, to serve"], ["Heat the milk."]) == ("milk",)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("Salt, pepper, paprika", ("Salt", "pepper", "paprika")),
        ("Salt, pepper and paprika, to taste", ("Salt", "pepper", "paprika")),
        ("Butter, cold, cubed", ("Butter",)),
    ],
)
def test_a_line_may_list_several_things_that_the_steps_use(line, names):
    assert entities_of([line], ["Rub salt, pepper and paprika into cold, cubed butter."]) == names
