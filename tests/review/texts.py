"""Texts that a page may get wrong."""

ARABIC = "ذهبتُ إلى البيت الأزرق في عام 2019، ثم قرأت كتاب Python حتى منتصف الليل."
CHINESE = "今天的天气很好，我们一起去公园散步，然后在湖边的小饭馆吃了午饭。"  # noqa: RUF001
LONG = "And he had then leisure to consider how much there might be prudently in his power to do for them. " * 9
LONG += "W" * 150
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
