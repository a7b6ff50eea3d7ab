"""What rules and passes share: the laws and guards that more than one of them relies on.

`filtering` says how far down a condition may go, `ordering` keeps an order, `partials` splits an
aggregate call into steps, `regrouping` rebuilds an Aggregate, and `layers` adds a Project.
"""
