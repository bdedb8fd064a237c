"""Everything in ltui that is not the terminal. `import ltui` is the documented way in.

Imports inside this package are relative, since it also loads as `ltui._engine`.
"""

from .aliases import share_modules

VERSION = "0.3.0"

share_modules(__name__)
