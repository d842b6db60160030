"""The studies of Risuleo's thesis and Bottegal's slides, and the page that reports them."""
