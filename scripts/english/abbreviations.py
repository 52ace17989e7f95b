"""Abbreviations that keep their period, with the words that they stand for."""


def _table(pairs: str) -> dict[str, str]:
    return {f"{short}.": long for short, long in (pair.split(":") for pair in pairs.split())}


TITLES = _table(
    """
    Adm:Admiral Amb:Ambassador Atty:Attorney Brig:Brigadier Capt:Captain Cmdr:Commander Col:Colonel
    Cpl:Corporal Det:Detective Dr:Doctor Fr:Father Gen:General Gov:Governor Hon:Honorable
    Insp:Inspector Lt:Lieutenant Maj:Major Messrs:Messieurs Mr:Mister Mrs:Mistress Ms:Miss
    Pres:President Prof:Professor Pvt:Private Rep:Representative Rev:Reverend Sen:Senator
    Sgt:Sergeant Supt:Superintendent
    """
)
COMPANIES = _table("Bros:Brothers Co:Company Corp:Corporation Inc:Incorporated Ltd:Limited")
MONTHS = _table(
    """
    Jan:January Feb:February Mar:March Apr:April Jun:June Jul:July Aug:August Sep:September
    Sept:September Oct:October Nov:November Dec:December
    """
)
NAME_PARTS = _table(
    """
    Assn:Association Ave:Avenue Blvd:Boulevard Dept:Department Ft:Fort Jr:Junior Mt:Mount Rd:Road
    Sr:Senior St:Street Univ:University
    """
)
WORDS = _table(
    """
    approx:approximately cf:compare dept:department e.g:e.g. esp:especially etc:etc. ft:feet
    govt:government hrs:hours i.e:i.e. incl:including lbs:pounds misc:miscellaneous oz:ounces
    vs:versus yrs:years
    """
)
# These are words too, and abbreviations only before a number.
BEFORE_NUMBERS = _table(
    """
    ch:chapter ext:extension fig:figure no:number p:page pp:pages sec:section tel:telephone
    vol:volume
    """
)
