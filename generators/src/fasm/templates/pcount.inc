; The parameter counts of {{ release }}, which the stock `win64axp.inc` checks.
{% for import in imports %}
{%- if let Some(count) = import.count %}
{{ import.name }}% = {{ count }}
{%- endif %}
{%- endfor %}
