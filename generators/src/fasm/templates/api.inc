; The functions of {{ release }}, for the stock `import` macro.

import {{ name }}
{%- for import in imports %},\
       {{ import.name }},'{{ import.symbol }}'
{%- endfor %}
