<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">
  <id>urn:uuid:{{ id }}</id>
  <title>Air-quality warnings for {{ about.region }}{{ " (simulated)" if about.simulated }}</title>
  <subtitle>From the forecast issued at {{ about.issued }}. {{ about.note }}</subtitle>
  <updated>{{ about.made_at }}</updated>
  <author><name>airgrid</name></author>
  <link rel="self" type="application/atom+xml" href="{{ link | replace('/warnings.json', '/warnings.atom') }}"/>
  <link rel="alternate" type="application/json" href="{{ link }}"/>
  {% if about.attribution %}
  <rights>{{ about.attribution | join("; ") }}</rights>
  {% endif %}
  {% for one in entries %}
  {% set description %}The forecast is up to {{ one.highest_p50 }} µg/m³. The warning covers {{ one.area_km2 }} km²{% if one.people is not none %}, where {{ "{:,}".format(one.people) }} people live{% endif %}.{% endset %}
  <entry>
    <id>urn:uuid:{{ one.entry }}</id>
    <title>{{ one.headline }}</title>
    <updated>{{ about.made_at }}</updated>
    <link rel="alternate" type="application/json" href="{{ link }}"/>
    <summary>{{ one.where }}. {{ description }}</summary>
    <content type="application/cap+xml">
      <alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
        <identifier>{{ one.message }}</identifier>
        <sender>airgrid.{{ about.region }}.{{ id }}</sender>
        <sent>{{ local(about.made_at) }}</sent>
        <status>{{ "Exercise" if about.simulated else "Actual" }}</status>
        <msgType>Alert</msgType>
        <scope>Public</scope>
        {% if about.simulated %}
        <note>The readings of {{ about.region }} are simulated.</note>
        {% endif %}
        <incidents>{{ one.entry }}</incidents>
        <info>
          <language>en</language>
          <category>Env</category>
          <category>Health</category>
          <event>Air pollution: {{ one.name }}</event>
          <urgency>{{ "Expected" if one.soon else "Future" }}</urgency>
          <severity>{{ one.severity }}</severity>
          <certainty>{{ "Likely" if one.probability > 0.5 else "Possible" }}</certainty>
          <effective>{{ local(about.issued) }}</effective>
          <onset>{{ local(one.start) }}</onset>
          <expires>{{ local(one.end) }}</expires>
          <senderName>airgrid for {{ about.region }}</senderName>
          <headline>{{ one.headline }}</headline>
          <description>{{ description }}</description>
          {% for name in ("pollutant", "level", "threshold", "period", "probability", "people") if one[name] is not none %}
          <parameter><valueName>{{ name }}</valueName><value>{{ one[name] }}</value></parameter>
          {% endfor %}
          <area>
            <areaDesc>{{ one.where }}</areaDesc>
            {% for ring in one.rings %}
            <polygon>{{ ring }}</polygon>
            {% endfor %}
          </area>
        </info>
      </alert>
    </content>
  </entry>
  {% endfor %}
</feed>
