# Names from an earlier binding. `--crystal-no-old-names` leaves them out.
require "./lib"

lib {{ lib }}
{%- for each in aliases %}
  alias {{ each.old }} = {{ each.new }}
{%- endfor %}
{%- for each in constants %}
{% if !loop.first || !aliases.is_empty() %}
{% endif %}  {{ each.old }} = {{ each.new }}
{%- endfor %}
end
{%- for (record, field) in fields %}

struct {{ lib }}::{{ record }}
  def {{ field.old }}
    self.{{ field.new }}
  end

  def {{ field.old }}=(value)
    self.{{ field.new }} = value
  end
end
{%- endfor %}
{%- if !enums.is_empty() %}

# The constants above were integers once. Crystal's own `==` between an enum and an integer is
# always false, which would silently break `status.value == CONSTANT`.
struct Int
{%- for name in enums %}
{%- if !loop.first %}
{% endif %}
  # :nodoc:
  def ==(other : {{ lib }}::{{ name }})
    self == other.value
  end
{%- endfor %}
end
{%- for name in enums %}

enum {{ lib }}::{{ name }}
  def ==(other : Int)
    value == other
  end
end
{%- endfor %}
{%- endif %}
